"""hone.InferenceSession against ONNX Runtime's, on the same models and feeds."""

import hone
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:hone compiles this model again")

RANDOM = np.random.default_rng(0)


def parse(graph):
    imports = '["": 17, "ai.onnx.ml": 3]'
    return onnx.parser.parse_model(f"<ir_version: 8, opset_import: {imports}> g {graph}")


def both(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    kinds = hone.InferenceSession, onnxruntime.InferenceSession
    return [kind(model.SerializeToString(), options, ["CPUExecutionProvider"]) for kind in kinds]


def described(args):
    return [(arg.name, arg.type, arg.shape) for arg in args]


def assert_agree(ours, theirs, names, feed):
    for found, wanted in zip(ours.run(names, feed), theirs.run(names, feed), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)


def test_descriptions_agree():
    model = parse("""(float[n,?,3] x, uint8[2] u, double s, bool[k] b, float16[1] h, float[3] w) =>
        (float[rows,?,?] y, uint8[] v, float[] twice, bool[?] c, float16[1] i)
        <float[3] w = {1,2,3}> {
        y = Add(x, w) v = Identity(u) twice = Concat<axis=0>(x, x)
        c = Not(b) i = Identity(h) }""")
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = -1
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("s"))
    model.producer_name, model.doc_string, model.graph.doc_string = "maker", "über", "inner"
    onnx.helper.set_model_props(model, {"a": "1\n2", "b": ""})
    ours, theirs = both(model)
    for method in "get_inputs", "get_outputs", "get_overridable_initializers":
        assert described(getattr(ours, method)()) == described(getattr(theirs, method)())
    for field in (name for name in dir(theirs.get_modelmeta()) if not name.startswith("_")):
        assert getattr(ours.get_modelmeta(), field) == getattr(theirs.get_modelmeta(), field)
    assert ours.get_providers() == theirs.get_providers()
    assert ours.get_provider_options() == theirs.get_provider_options()


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        # Axes of one name that broadcast, or that have nothing to do with each other.
        ("(float[n] a, float[n] b) => (float[] y) { y = Add(a, b) }", [[(3,), (3,)], [(1,), (4,)]]),
        ("(float[n,n] a) => (float[] y) { y = Neg(a) }", [[(2, 3)], [(0, 1)]]),
        ("(float[?] a, float[?] b) => (float[] y) { y = Add(a, b) }", [[(1,), (4,)], [(0,), (1,)]]),
        # A rank that depends on a size, is not declared, or is declared as a scalar's.
        ("(float[n,2] a) => (float[] y) { y = Squeeze(a) }", [[(3, 2)], [(1, 2)], [(3, 2)]]),
        ("(float[] a, float[n] b) => (float[] y) { y = Mul(a, b) }", [[(), (2,)], [(3, 1), (5,)]]),
        ("(float a) => (float y) { y = Neg(a) }", [[()], [(1,)], [(2, 2)]]),
        (
            "(float a, float[n,2] b) => (float[] y) { c = Mul(a, b) y = Squeeze(c) }",
            [[(1,), (3, 2)], [(1,), (1, 2)]],
        ),
        # A size that hone must know.
        (
            "(float[1,1,n] a, float[1,1,k] b) => (float[] y) { y = Conv(a, b) }",
            [[(1, 1, 9), (1, 1, 3)]],
        ),
    ],
)
def test_every_shape_that_it_takes_agrees(graph, shapes):
    ours, theirs = both(parse(graph))
    for feed in shapes:
        arrays = [RANDOM.standard_normal(shape, "f4") for shape in feed]
        assert_agree(ours, theirs, None, dict(zip("ab", arrays, strict=False)))


def test_shapes_that_it_refuses_are_refused():
    feed = {"a": np.ones(2, "f4"), "b": np.ones(3, "f4")}
    ours, theirs = both(parse("(float[n] a, float[n] b) => (float[] y) { y = Add(a, b) }"))
    with pytest.raises(Exception, match="broadcast"):
        theirs.run(None, feed)
    with pytest.raises(hone.InputError, match="broadcast"):
        ours.run(None, feed)


def test_lists_and_its_own_values_go_in():
    ours, theirs = both(parse("(float[n] a, int64[m] b) => (float[m] y) { y = Gather(a, b) }"))
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.array([4, 5], "f4"))
    for a in [1, 2.5], value:
        assert_agree(ours, theirs, ["y", "y"], {"a": a, "b": [1, 0, -1]})


def test_only_the_map_of_a_classifier_is_refused():
    ours, theirs = both(
        parse("""(float[n,2] p) => (int64[n] label, seq(map(int64, float[])) scores) {
        label = ArgMax<axis=1, keepdims=0>(p)
        scores = ai.onnx.ml.ZipMap<classlabels_int64s=[0, 1]>(p) }""")
    )
    feed = {"p": RANDOM.random((5, 2), "f4")}
    assert described(ours.get_outputs()) == described(theirs.get_outputs())
    assert_agree(ours, theirs, ["label"], feed)
    with pytest.raises(hone.UnsupportedError, match=r"'scores' is a seq\(map"):
        ours.run(None, feed)


def test_an_overridden_size_is_the_one_compiled_for():
    model = parse("(float[n,8] a) => (float[n,8] y) { y = Softmax(a) }").SerializeToString()
    sessions = []
    for runtime in hone, onnxruntime:
        options = runtime.SessionOptions()
        options.add_free_dimension_override_by_name("n", 5)
        options.add_free_dimension_override_by_name("absent", 2)
        sessions.append(runtime.InferenceSession(model, options))
    assert described(sessions[0].get_outputs()) == described(sessions[1].get_outputs())
    assert sessions[0]._builds.general.model.manifest["dims"] == {"n": [5]}
    assert_agree(*sessions, None, {"a": RANDOM.random((5, 8), "f4")})
