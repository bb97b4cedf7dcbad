import org.springframework.http.HttpHeaders
import org.springframework.web.context.request.ServletWebRequest

/** A larger request body is answered with 413. Multipart bodies have the servlet container's limits. */
@Volatile
var maxBodyBytes = 32 * 1024 * 1024

/** What a service knows of a request, besides its parameters and body. */
class Call internal constructor(val request: ServletWebRequest) {
    /** What the [Authenticator] returned. Null if the operation allows anonymous calls and no credentials passed. */
    var principal: Any? = null
        internal set

    /** The headers to send with the reply. */
    val responseHeaders = HttpHeaders()

    private val resources = ArrayDeque<AutoCloseable>()

    /** Closes [resource] when the reply has been sent, has failed, or the client has left. */
    fun <T : AutoCloseable> closing(resource: T): T = resource.also(resources::addLast)

    internal fun close() {
        resources.removeFirstOrNull()?.use { close() }
    }
}

/** Your security check. */
fun interface Authenticator {
    /**
     * Gets the credentials of one alternative of the operation's `security`, which must all hold.
     * Returns the principal that they identify, or null to refuse them.
     */
    fun authenticate(credentials: List<Credential>, request: ServletWebRequest): Any?
}

/** What a request presents for one security scheme. */
class Credential(
    /** The scheme's name in the document. */
    val scheme: String,
    /** The scopes that the operation asks for. */
    val scopes: List<String>,
    /** The bearer token, API key or password. Empty for a scheme that sends nothing, such as mutual TLS. */
    val secret: String,
    /** The user name, for basic authentication. */
    val user: String? = null,
)

/** One of the answers that an operation's document lists. */
abstract class Reply internal constructor(internal val answer: Answer) {
    val status: Int get() = answer.status
}

/** Content that writes itself to the response. */
internal interface Streamed {
    fun send(answer: Answer, call: Call)
}

/** A reply as it is sent. Its content is a String, a ByteArray or [Streamed]. */
class Answer internal constructor(
    internal val status: Int,
    internal val contentType: String? = null,
    internal val content: Any? = null,
    statuses: IntRange = 100..599,
) {
    init {
        require(status in statuses) { "This reply's status must be in $statuses, and is $status." }
    }
}
