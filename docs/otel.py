"""Reports a preemption through OpenTelemetry.

pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:10477 python otel.py
"""

from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import Logger, LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

provider: LoggerProvider = LoggerProvider()
provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
logger: Logger = provider.get_logger("scheduler")

logger.emit(
    event_name="sched.preemption",
    attributes={
        "tenant": "search",
        "job": "frontend",
        "victims": [
            {"tenant": "research", "job": "train", "resources": {"gpu": 8}, "runtime_seconds": 600}
        ],
    },
)
provider.shutdown()
