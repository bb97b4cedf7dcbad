// Serves the generated controller. It prints its port, and then what each call of the service got.
package program

import java.lang.reflect.Proxy
import java.util.concurrent.Semaphore
import org.springframework.web.bind.annotation.ExceptionHandler
import org.springframework.web.bind.annotation.RestControllerAdvice
import table.models.*
import table.server.*

val service = Proxy.newProxyInstance(Call::class.java.classLoader, arrayOf(AllService::class.java)) { _, method, given ->
    val reply = method.returnType.declaredClasses.single { !it.simpleName.startsWith("Streaming") }
    println(jackson.writeValueAsString(listOf(method.name, given.dropLast(1))))
    reply.constructors.singleOrNull()?.newInstance(given[0]) ?: reply.getField("INSTANCE").get(null)
} as AllService

/** The service of `streams.py`. */
class Streams : StreamsService {
    private val proceed = Semaphore(0)
    private val stopped = Semaphore(0)

    private fun visitor(name: String): VisitorOutput = jackson.readValue(
        """{"name": "$name", "hash": "b", "pet": {"kind": "cat", "chip": "c"}}""",
        VisitorOutput::class.java,
    )

    private val both = listOf(visitor("Ada"), visitor("Bo"))

    private fun generated(mode: String, call: Call) = sequence {
        if (mode == "endless") call.closing(AutoCloseable { stopped.release() })
        yield(both[0])
        check(mode != "fail") { "This is meant to fail." }
        while (mode == "endless") yield(both[0])
        proceed.acquire()
        yield(both[1])
    }

    private fun arrival(visitor: VisitorOutput) = FeedeventsResponseItem(event = "in", data = visitor)

    override fun feedevents(query: FeedeventsQuery, call: Call) =
        if (query.mode == "list") FeedeventsReply.Ok(both.map(::arrival))
        else FeedeventsReply.StreamingOk(generated(query.mode, call).map(::arrival))

    override fun feeddata(query: FeeddataQuery, call: Call) =
        if (query.mode == "list") FeeddataReply.Ok(both) else FeeddataReply.StreamingOk(generated(query.mode, call))

    override fun feedlines(query: FeedlinesQuery, call: Call) =
        if (query.mode == "list") FeedlinesReply.Ok(both) else FeedlinesReply.StreamingOk(generated(query.mode, call))

    override fun feedrecords(query: FeedrecordsQuery, call: Call) =
        if (query.mode == "list") FeedrecordsReply.Ok(both) else FeedrecordsReply.StreamingOk(generated(query.mode, call))

    override fun proceed(call: Call) = ProceedReply.NoContent.also { proceed.release() }

    override fun stopped(call: Call) = StoppedReply.NoContent.also { stopped.acquire() }

    override fun reflect(body: Declared, call: Call) = ReflectReply.Ok(body)

    override fun download(call: Call) = DownloadReply.StreamingOk(ByteArray(256_000) { it.toByte() }.inputStream())

    override fun chat(body: ChatBody, call: Call) =
        if (body.stream == true) ChatReply.StreamingOk(sequenceOf(both[0])) else ChatReply.Ok(both[0])

    override fun speak(body: SpeakBody, call: Call) =
        if (body.streamFormat?.value == "sse") SpeakReply.StreamingOk(sequenceOf(both[0]))
        else SpeakReply.StreamingOkAsOctetStream(sequenceOf("a", "b").map(String::toByteArray))
}

/** An application's own handler must not end a broken stream as if it were whole. */
@RestControllerAdvice
class Advice {
    @ExceptionHandler(Exception::class)
    fun handled() = org.springframework.http.ResponseEntity.status(500).build<Any>()
}

val all = AllController(service)
val controllers = mapOf(
    "all" to all,
    "streams" to StreamsController(Streams()),
    "dispatcher" to Dispatcher(all),
    "advice" to Advice(),
)

fun main() = serving { port ->
    println(port)
    readlnOrNull()
}
