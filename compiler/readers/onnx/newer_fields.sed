# Declares the fields that change a model's meaning and that onnx.proto gained after 1.12, whichever
# release is installed. The other newer fields hold metadata and hints, and are skipped.
/^ *optional string overload = /d
/^ *repeated AttributeProto attribute_proto = /d
s/^message NodeProto {/& optional string overload = 8;/
s/^message FunctionProto {/& repeated AttributeProto attribute_proto = 11; optional string overload = 13;/
