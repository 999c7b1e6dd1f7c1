/* Orders and reports survive their journey, and a damaged answer is refused. */
#include "measure/pool/message.h"
#include "schedules/template.h"
#include "tests/support/testing.h"

#include <string.h>

static json_t *through_text(json_t *json) {
    g_autofree char *text = json_dumps(json, 0);
    json_decref(json);
    return json_loads(text, 0, NULL);
}

static void test_an_order_arrives_as_it_left(G_GNUC_UNUSED void **state) {
    Target target;
    Problem problem = {.target = &target, .threads = 3};
    assert_true(target_generic("aarch64", &target));
    assert_true(workload_parse("conv2d n=1 h=20 w=20 c=32 f=32 kernel=3x3 pad=1 bias=1",
                               &problem.workload, NULL));
    g_autofree Order *order = g_new0(Order, 1);
    *order = (Order){.kind = ORDER_FINAL, .cold = true, .plan = {5, 9, 0.5, 0}, .best = 0.75};
    order->baseline = schedule_default(&problem);
    const Template *templates[MAX_TEMPLATES];
    order->count = problem_templates(&problem, templates);
    assert_true(order->count > 1);
    for (int i = 0; i < order->count; i++) {
        g_autoptr(Space) space = template_space(templates[i], &problem);
        order->schedules[i] = schedule_at(&problem, templates[i], space, &space->start);
    }
    g_autoptr(json_t) message = through_text(message_write_order(order, NULL));
    g_autoptr(Received) received = message_read_order(message, NULL);
    assert_non_null(received);
    const Order *copy = &received->order;
    assert_true(copy->kind == ORDER_FINAL && copy->cold && copy->best == 0.75);
    assert_memory_equal(&copy->plan, &order->plan, sizeof copy->plan);
    assert_int_equal(copy->count, order->count);
    for (int i = 0; i < order->count; i++) {
        SourceForm form = {.name = CANDIDATE_NAME};
        g_autofree char *sent = schedule_source(&order->schedules[i], &form);
        g_autofree char *got = schedule_source(&copy->schedules[i], &form);
        assert_string_equal(sent, got);
    }
}

static void test_a_damaged_answer_is_refused(G_GNUC_UNUSED void **state) {
    static const char *const DAMAGE[][2] = {
        {"[[0.5,0.25],[2.0,4.0]]", "[[0.5,0.25]]"},
        {"[[0.5,0.25],[2.0,4.0]]", "[]"},
        {"[2.0,4.0]", "[2.0]"},
        {"[2.0,4.0]", "[0,4.0]"},
        {"[2.0,4.0]", "[2.0,1e300]"},
        {"\"crash\"", "\"two words\""},
        {"\"crash\"", "\"\""},
        {"\"results\":[", "\"results\":[null,"},
        {"\"seconds\":1.5", "\"seconds\":-1"},
    };
    g_autofree Order *order = g_new0(Order, 1), *copy = g_new0(Order, 1);
    *copy = (Order){.kind = ORDER_TRIALS, .count = 2};
    Report *report = &order->report;
    report->seconds = 1.5;
    report->results[report->done++] = (Measurement){
        .status = STATUS_OK, .rounds = 2, .busy = true, .seconds = {{0.5, 0.25}, {2, 4}}};
    report->results[report->done++] = (Measurement){.status = STATUS_CRASH, .message = "Aborted"};
    g_autoptr(json_t) whole = json_pack("{so}", "report", message_write_report(report));
    assert_true(message_read_report(whole, copy, NULL));
    assert_memory_equal(&copy->report, report, sizeof *report);

    g_autofree char *text = json_dumps(whole, JSON_COMPACT);
    for (size_t i = 0; i < G_N_ELEMENTS(DAMAGE); i++) {
        g_autoptr(GString) damaged = g_string_new(text);
        assert_int_equal(g_string_replace(damaged, DAMAGE[i][0], DAMAGE[i][1], 1), 1);
        g_autoptr(json_t) answer = json_loads(damaged->str, 0, NULL);
        assert_non_null(answer);
        assert_false(message_read_report(answer, copy, NULL));
        assert_int_equal(copy->report.done, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_order_arrives_as_it_left),
        cmocka_unit_test(test_a_damaged_answer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
