import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.agents import install, script
from tests.support.model_server import call, say
from tests.support.serving import PETS, Served
from tests.support.waiting import wait_until


@pytest.fixture
def spans(project):
    """What a collector on loopback has received."""
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            received.extend(
                span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans
            )
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        project.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        project.environ["OTEL_EXPORTER_OTLP_TIMEOUT"] = "60"
        yield received
        server.shutdown()


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def delegate(project):
    project.write(".retinue/agents/lead.md", "---\ntools: [delegate]\ndelegates: [scout]\n---\nYou lead.")

    def reply(request):
        is_first = "delegate" in request.tools and not request.results
        return call("delegate", agent="scout", prompt="private task") if is_first else say("private answer")

    project.server.script = reply
    return project.json("ask", "lead", "private prompt")


def test_a_tree_is_one_trace_in_the_genai_conventions_without_its_words(project, spans):
    run = delegate(project)
    names = {span.span_id: span.name for span in spans}
    assert [(span.name, names.get(span.parent_span_id)) for span in spans] == [
        ("chat gpt-4.1", "invoke_agent lead"),
        ("chat gpt-4.1", "invoke_agent scout"),
        ("invoke_agent scout", "execute_tool delegate"),
        ("execute_tool delegate", "invoke_agent lead"),
        ("chat gpt-4.1", "invoke_agent lead"),
        ("invoke_agent lead", None),
    ]
    assert len({span.trace_id for span in spans}) == 1
    wanted = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": 100,
    }
    assert wanted.items() <= attributes(spans[0]).items()
    assert attributes(spans[-1])["retinue.run.id"] == run["id"]
    assert "private" not in str(spans)


def test_the_words_are_exported_when_asked_for(project, spans):
    del project.environ["OTEL_EXPORTER_OTLP_TIMEOUT"]  # so that the default is tried too
    project.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    delegate(project)
    assert "private prompt" in attributes(spans[-1])["gen_ai.input.messages"]


def test_a_generation_has_its_manifests_ids_from_the_command_and_the_server(project, spans):
    project.write("pets.yaml", PETS)
    manifests = [project.json("generate", "pets.yaml", "-g", "zod", "-o", "gen")]
    project.environ["OTEL_BSP_SCHEDULE_DELAY"] = "50"
    with Served(project) as served:
        manifests.append(served.post("/artifacts", schema=PETS, generators=["zod"])["manifest"])
        wait_until(lambda: len(spans) == 2)
    assert [(span.trace_id.hex(), span.span_id.hex()) for span in spans] == [
        (m["trace_id"], m["span_id"]) for m in manifests
    ]


@pytest.mark.parametrize(
    "setting",
    [
        {"OTEL_SDK_DISABLED": "true"},
        {"OTEL_TRACES_EXPORTER": "none"},
        {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"},
    ],
)
def test_a_run_goes_on_where_nothing_is_exported(project, spans, setting):
    project.environ |= setting
    assert (delegate(project)["state"], spans) == ("completed", [])


def test_a_queued_run_that_parks_has_its_prompt_and_each_span_once(project, spans):
    project.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    project.environ["OTEL_BSP_SCHEDULE_DELAY"] = "50"
    project.server.script = script(call("write", path="a", content=""), say("Done."))
    with Served(project) as served:
        run = served.post("/runs", 202, agent="coder", prompt="private prompt")["id"]
        served.post(f"/approvals/{served.settled(run, 'waiting')['approval']}/approve")
        wait_until(lambda: "completed" in str(spans))
    operations = [span.name.split()[0] for span in spans]
    assert operations == ["chat", "invoke_agent", "execute_tool", "chat", "invoke_agent"]
    assert "private prompt" in attributes(spans[1])["gen_ai.input.messages"]
    assert len({span.trace_id for span in spans}) == 1


def test_a_request_that_gets_no_reply_is_a_failed_span(project, spans, timed_hang):
    project.server.script = timed_hang
    project.run("ask", "scout", "go", "--max-seconds", "0.5", code=1)
    assert [(span.name, attributes(span)["error.type"]) for span in spans] == [
        ("chat gpt-4.1", "max_seconds"),
        ("invoke_agent scout", "max_seconds"),
    ]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_another_programs_tokens_are_exported_once(project, spans, agent):
    install(project, agent)
    project.server.script = script(say("Done."))
    project.run("ask", agent, "go")
    counts = {span.name: attributes(span).get("gen_ai.usage.input_tokens") for span in spans}
    assert {name: count for name, count in counts.items() if count} == {f"invoke_agent {agent}": 100}
