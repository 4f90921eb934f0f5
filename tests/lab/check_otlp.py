"""Parses an OTLP body on standard input by OpenTelemetry's own definitions, which refuse an unknown key."""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}


def as_protobuf_json(item):
    """OTLP differs from protobuf's JSON: ids are hex, and keys are only ever in camel case."""
    assert not any("_" in key for key in item), item
    for key in ID_BYTES.keys() & item.keys():
        raw = bytes.fromhex(item[key])
        assert len(raw) == ID_BYTES[key], item
        item[key] = base64.b64encode(raw).decode()
    return item


kind = {"/v1/traces": ExportTraceServiceRequest, "/v1/metrics": ExportMetricsServiceRequest}[sys.argv[1]]
json_format.ParseDict(json.load(sys.stdin, object_hook=as_protobuf_json), kind())
