/* Finds what a name means in the archive's code. A file is parsed when it is first needed. */
#include "compiler/readers/torch/script/script.h"

#include <string.h>

static Definition parse_entry(Script *s, const char *entry) {
    void *file = NULL, *source = NULL;
    if (g_hash_table_lookup_extended(s->sources, entry, &file, &source))
        return (Definition){((Source *)source)->root, file};
    GBytes *bytes = archive_has(s->archive, entry) ? archive_read(s->b, s->archive, entry) : NULL;
    if (!bytes)
        return (Definition){0};
    g_autoptr(GError) error = NULL;
    Source *parsed = source_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &error);
    if (!parsed) {
        s->file = NULL;
        script_refuse(s, "%s, %s", entry, error->message);
        return (Definition){0};
    }
    script_spend(s, parsed->all->len);
    const char *kept = interner_text(s->b->interner, entry);
    g_hash_table_insert(s->sources, (void *)kept, parsed);
    return (Definition){parsed->root, kept};
}

static GHashTable *index_block(const Syntax *block) {
    GHashTable *scope = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < block->count; i++) {
        const Syntax *x = block->parts[i];
        if (x->kind == SYNTAX_FUNCTION || x->kind == SYNTAX_CLASS)
            g_hash_table_insert(scope, (void *)x->text, (void *)x);
        else if (x->kind == SYNTAX_ASSIGN && x->parts[0]->kind == SYNTAX_NAME)
            g_hash_table_insert(scope, (void *)x->parts[0]->text, (void *)x);
    }
    return scope;
}

static Definition find_in(Script *s, Definition block, const char *name) {
    if (!block.syntax)
        return block;
    if (!g_hash_table_contains(s->scopes, block.syntax))
        g_hash_table_insert(s->scopes, (void *)block.syntax, index_block(block.syntax));
    GHashTable *scope = g_hash_table_lookup(s->scopes, block.syntax);
    return (Definition){g_hash_table_lookup(scope, name), block.file};
}

Definition find_definition(Script *s, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot || !script_spend(s, (int64_t)(strlen(name) / sizeof(Aten))))
        return (Definition){0};
    g_autofree char *stem = g_strdelimit(g_strndup(name, dot - name), ".", '/');
    g_autofree char *entry = g_strconcat("code/", stem, ".py", NULL);
    return find_in(s, parse_entry(s, entry), dot + 1);
}

static Definition class_body(Script *s, const char *name) {
    Definition found = find_definition(s, name);
    bool is_class = found.syntax && found.syntax->kind == SYNTAX_CLASS;
    return (Definition){is_class ? found.syntax->parts[1] : NULL, found.file};
}

Definition find_member(Script *s, const char *class_name, const char *name) {
    return find_in(s, class_body(s, class_name), name);
}

int find_field(Script *s, const char *class_name, const char *name) {
    const Syntax *body = class_body(s, class_name).syntax;
    for (int i = 0; body && i < body->count && script_spend(s, 1); i++)
        if (body->parts[i]->count && g_strcmp0(body->parts[i]->parts[0]->text, name) == 0)
            return i;
    return -1;
}

const char *operator_name(Script *s, const char *dotted) {
    g_auto(GStrv) parts = g_strsplit(dotted, ".", 4);
    guint count = g_strv_length(parts);
    bool aten = count == 2 && g_str_equal(parts[0], "torch");
    if (!aten && !(count == 3 && g_str_equal(parts[0], "ops")))
        return NULL;
    g_autofree char *name = g_strconcat(aten ? "aten" : parts[1], "::", parts[count - 1], NULL);
    return interner_text(s->b->interner, name);
}

static const char *spelling(Script *s, const Syntax *x) {
    if (x->kind != SYNTAX_ATTRIBUTE)
        return x->kind == SYNTAX_NAME ? x->text : "?";
    return script_join(s, spelling(s, x->parts[0]), x->text);
}

/* Leaves out branches, which may never be taken, and methods that are not for running. */
static void collect_operators(Script *s, const Syntax *x, GPtrArray *names) {
    if (x->kind == SYNTAX_IF || (x->kind == SYNTAX_FUNCTION && !strstr(x->text, "forward")))
        return;
    const char *name = x->kind == SYNTAX_CALL ? operator_name(s, spelling(s, x->parts[0])) : NULL;
    if (name && !is_builtin(name))
        g_ptr_array_add(names, (void *)name);
    for (int i = 0; i < x->count; i++)
        collect_operators(s, x->parts[i], names);
}

void fail_unknown_operators(Script *s, const char *name) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (void *)name);
    for (const char *const *entry = archive_names(s->archive); *entry && !s->b->error; entry++) {
        const Syntax *root =
            g_pattern_match_simple("code/*.py", *entry) ? parse_entry(s, *entry).syntax : NULL;
        if (root)
            collect_operators(s, root, names);
    }
    builder_name(s->b, NULL);
    aten_require_known(s->b, (const char *const *)names->pdata, (int)names->len);
}
