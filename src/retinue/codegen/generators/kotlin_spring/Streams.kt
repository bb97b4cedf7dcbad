import java.io.IOException
import java.io.InputStream
import org.springframework.web.bind.annotation.ExceptionHandler

private const val CHUNK_BYTES = 64 * 1024

// A proxy must neither collect the items nor compress them.
private val UNBUFFERED = mapOf("Cache-Control" to "no-cache, no-transform", "X-Accel-Buffering" to "no")

/** A reply failed after its status was sent. */
class BrokenStream internal constructor(cause: Throwable) : RuntimeException("A streamed reply failed.", cause)

/** The base of a controller that streams. */
abstract class Streaming internal constructor() {
    /** Leaves it to the container, which drops the connection. Another handler would end the body as if it were whole. */
    @ExceptionHandler(BrokenStream::class)
    fun rethrowBrokenStream(error: BrokenStream): Unit = throw error
}

/** Sends each item as soon as [items] has it, on the request's thread. Without a [framing], each is a ByteArray. */
internal class Chunks(private val items: Sequence<Any?>, private val framing: Framing? = null) : Streamed {
    override fun send(answer: Answer, call: Call) {
        if (items is AutoCloseable) call.closing(items)
        val response = call.request.response!!
        response.status = answer.status
        response.contentType = answer.contentType
        if (framing != null) UNBUFFERED.filterKeys { call.responseHeaders.getFirst(it) == null }.forEach(response::setHeader)
        call.responseHeaders.forEach { name, values -> values.forEach { response.addHeader(name, it) } }

        /** Returns false if the client has left. */
        fun write(bytes: ByteArray) = try {
            response.outputStream.write(bytes)
            response.flushBuffer()
            true
        } catch (error: IOException) {
            false
        }

        if (!write(ByteArray(0)) || call.request.request.method == "HEAD") return
        try {
            for (item in items) if (!write(framing?.join(listOf(item)) ?: item as ByteArray)) return
        } catch (error: Throwable) {
            if (framing != null) write(framing.failure.toByteArray())
            throw BrokenStream(error)
        }
    }
}

internal class ChunksOf(private val input: InputStream) : Sequence<ByteArray>, AutoCloseable by input {
    override fun iterator(): Iterator<ByteArray> {
        val buffer = ByteArray(CHUNK_BYTES)
        return generateSequence { input.read(buffer).takeIf { it >= 0 }?.let(buffer::copyOf) }.iterator()
    }
}
