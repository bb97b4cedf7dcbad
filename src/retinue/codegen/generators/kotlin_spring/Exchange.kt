import ROOT.json.FilePart
import ROOT.json.Gathering
import ROOT.json.Mismatch
import ROOT.json.Problem
import ROOT.json.Reader
import ROOT.json.Undeclared
import ROOT.json.mapperWith
import ROOT.json.mismatch
import ROOT.json.shallow
import com.fasterxml.jackson.annotation.JsonIncludeProperties
import com.fasterxml.jackson.databind.cfg.MapperConfig
import com.fasterxml.jackson.databind.introspect.Annotated
import com.fasterxml.jackson.databind.introspect.JacksonAnnotationIntrospector
import java.io.IOException
import java.nio.ByteBuffer
import java.nio.charset.CharacterCodingException
import java.util.Base64
import org.springframework.http.InvalidMediaTypeException
import org.springframework.http.MediaType
import org.springframework.http.ResponseEntity
import org.springframework.web.context.request.ServletWebRequest

/**
 * Handles one request. In [route], `{}` stands for a parameter, and braces around a pattern for one that spans
 * segments. A fixed query follows after a space. Returns null if the reply has been streamed.
 */
internal fun serve(request: ServletWebRequest, route: String, handle: Exchange.() -> Reply): ResponseEntity<ByteArray>? {
    val call = Call(request)
    try {
        val answer = try {
            Exchange(call, route).handle().answer
        } catch (refusal: Refusal) {
            val body = mapOf("message" to refusal.message, "issues" to refusal.problems.map(::described))
            Answer(refusal.status, "application/json", jsonBytes(body))
        }
        if (answer.content !is Streamed) return responseOf(answer, call)
        answer.content.send(answer, call)
        return null
    } finally {
        call.close()
    }
}

private fun responseOf(answer: Answer, call: Call): ResponseEntity<ByteArray> {
    var type = answer.contentType?.let { runCatching { MediaType.parseMediaType(it) }.getOrNull() }
    if (answer.content is String && type != null && type.charset == null) type = MediaType(type, Charsets.UTF_8)
    val content = answer.content
    val bytes = if (content is String) content.toByteArray(type?.charset ?: Charsets.UTF_8) else content as ByteArray?
    val response = ResponseEntity.status(answer.status).headers(call.responseHeaders)
    if (bytes == null) return response.build()
    return response.contentType(type ?: MediaType.APPLICATION_OCTET_STREAM).body(bytes)
}

private class DeclaredOnly : JacksonAnnotationIntrospector() {
    override fun findPropertyInclusionByName(config: MapperConfig<*>?, member: Annotated): JsonIncludeProperties.Value? =
        member.getAnnotation(Undeclared::class.java)?.let { JsonIncludeProperties.Value.from(it.names) }
            ?: super.findPropertyInclusionByName(config, member)
}

private val replyMapper = mapperWith(DeclaredOnly())

internal fun jsonBytes(value: Any?): ByteArray = replyMapper.writeValueAsBytes(value)

private fun described(problem: Problem) = mapOf("path" to problem.place, "message" to problem.message)

private class Refusal(val status: Int, message: String, val problems: List<Problem> = emptyList()) :
    RuntimeException(message, null, false, false)

/** A way to read a body. */
internal class Medium<out T>(mediaType: String, val read: (MediaType) -> T) {
    val range = mediaType.substringBefore(';').trim().lowercase()

    fun <R> into(convert: (T) -> R) = Medium(range) { convert(read(it)) }

    fun covers(type: MediaType) =
        Regex(range.split('*').joinToString(".*", transform = Regex::escape)).matches("${type.type}/${type.subtype}")
}

/** One security scheme of an alternative. */
internal class Demand(val challenge: String?, val find: () -> Credential?)

/**
 * Reads one request from its raw text, since Spring decodes before it splits. No type of the servlet API
 * is named, so this compiles against both javax and jakarta.
 */
internal class Exchange(val call: Call, route: String) : Slots() {
    private val servlet = call.request.request
    private val inPath = matchPath(route.substringBefore(' '), servlet.requestURI.removePrefix(servlet.contextPath))
        ?: throw Refusal(404, "Not found.")
    private val inQuery = Fields.split(servlet.queryString.orEmpty(), '&', ::formDecoded)
    private val inCookies = Fields.split(headerValues("Cookie").joinToString(";"), ';', ::percentDecoded).unquoted()
    private val gathering = Gathering()

    init {
        Fields.split(route.substringAfter(' ', ""), '&', ::formDecoded).all.mapTo(inQuery.claimed) { it.name }
    }

    fun bearer(scheme: String, vararg scopes: String) = Demand("Bearer") {
        authorization("Bearer")?.let { Credential(scheme, scopes.toList(), it) }
    }

    fun basic(scheme: String, vararg scopes: String) = Demand("Basic realm=\"api\"") {
        val text = authorization("Basic")?.let { runCatching { String(Base64.getDecoder().decode(it)) }.getOrNull() }
        val parts = text?.split(':', limit = 2).orEmpty()
        if (parts.size < 2) null else Credential(scheme, scopes.toList(), secret = parts[1], user = parts[0])
    }

    fun key(scheme: String, place: String, name: String, vararg scopes: String): Demand {
        val key = when (place) {
            "query" -> inQuery.claim(name)
            "cookie" -> inCookies.claim(name)
            else -> headerValues(name).lastOrNull()
        }
        return Demand(null) { if (key.isNullOrEmpty()) null else Credential(scheme, scopes.toList(), key) }
    }

    fun other(scheme: String, vararg scopes: String) = Demand(null) { Credential(scheme, scopes.toList(), "") }

    fun authenticate(authenticator: Authenticator, vararg alternatives: List<Demand>) {
        call.principal = alternatives.filter { it.isNotEmpty() }.firstNotNullOfOrNull { demands ->
            val credentials = demands.mapNotNull { it.find() }
            if (credentials.size < demands.size) null else authenticator.authenticate(credentials, call.request)
        }
        // Otherwise a check that answers false would let the caller in.
        check(call.principal !is Boolean) { "An Authenticator returns a principal or null, and no Boolean." }
        if (call.principal == null && alternatives.none { it.isEmpty() }) {
            val challenges = alternatives.flatMap { it }.mapNotNull { it.challenge }.distinct()
            challenges.forEach { call.responseHeaders.add("WWW-Authenticate", it) }
            throw Refusal(401, "The credentials are missing or wrong.")
        }
    }

    /** Reads the path parameters. There is a slot for each `{}` of the route. */
    fun <T> path(reader: Reader<T>, vararg slots: Slot) = part("path") {
        reader.read(objectOf(slots.zip(inPath) { slot, raw -> slot.name to slot.alone(raw, ::percentDecoded) }))
    }

    fun <T> query(reader: Reader<T>, vararg slots: Slot) = part("query") { reader.read(inQuery.read(slots)) }

    fun <T> cookies(reader: Reader<T>, vararg slots: Slot) = part("cookie") { reader.read(inCookies.read(slots)) }

    fun <T> headers(reader: Reader<T>, vararg slots: Slot) = part("header") {
        val given = slots.filter { headerValues(it.name).isNotEmpty() }
        val values = given.map { it.name to it.alone(headerValues(it.name).joinToString(","), String::trim) }
        reader.read(objectOf(values))
    }

    fun <T> body(vararg media: Medium<T>) = part("body") {
        if (servlet.contentType == null && isEmpty) mismatch("is required") else readBody(media)
    }

    fun <T> optionalBody(vararg media: Medium<T>) = part("body") { if (isEmpty) null else readBody(media) }

    fun <T> jsonBody(mediaType: String, reader: Reader<T>) = Medium(mediaType) {
        reader.read((parsedJson(decodedBody(it)) ?: throw Refusal(400, "The body is not JSON.")).shallow())
    }

    fun <T> sequenceBody(mediaType: String, reader: Reader<T>, framing: Framing) = Medium(mediaType) { type ->
        val items = framing.split(decodedBody(type)).map { it ?: throw Refusal(400, "An item of the body is not JSON.") }
        reader.read(arrayFrom(items).shallow())
    }

    fun textBody(mediaType: String) = Medium(mediaType, ::decodedBody)

    fun binaryBody(mediaType: String) = Medium(mediaType) { bytes }

    fun <T> formBody(mediaType: String, reader: Reader<T>, form: FormReader) = Medium(mediaType) {
        val fields = if (bytes.isEmpty()) parsedForm() else Fields.split(decodedBody(it), '&', ::formDecoded)
        reader.read(form.read(fields))
    }

    fun <T> multipartBody(mediaType: String, reader: Reader<T>, form: FormReader) = Medium(mediaType) {
        reader.read(form.read(Fields(parts()) { text -> text }))
    }

    /** All parts are read before the first is used, so that one answer lists all their problems. */
    private fun <T> part(place: String, read: () -> T): Lazy<T> {
        val value = try {
            gathering.at(place, read)
        } catch (error: Mismatch) {
            throw unfit(error.problems)
        }
        @Suppress("UNCHECKED_CAST")
        return lazy { if (gathering.problems.isEmpty()) value as T else throw unfit(gathering.problems) }
    }

    private fun unfit(problems: List<Problem>) = Refusal(422, "The request does not fit its schema.", problems)

    private fun headerValues(name: String): List<String> = call.request.getHeaderValues(name)?.toList().orEmpty()

    private fun authorization(kind: String) = headerValues("Authorization")
        .firstOrNull { it.startsWith("$kind ", ignoreCase = true) }?.substringAfter(' ')?.trim()?.ifEmpty { null }

    private val isEmpty: Boolean
        get() = when {
            servlet.contentLengthLong >= 0 -> servlet.contentLengthLong == 0L
            servlet.contentType == null -> bytes.isEmpty()
            else -> servlet.protocol.startsWith("HTTP/1") && headerValues("Transfer-Encoding").isEmpty()
        }

    private val bytes: ByteArray by lazy {
        val content = try {
            if (servlet.contentLengthLong > maxBodyBytes) null else servlet.inputStream.readNBytes(maxBodyBytes)
        } catch (error: IOException) {
            throw Refusal(400, "The body cannot be read.")
        }
        if (content == null || content.size == maxBodyBytes && servlet.inputStream.read() >= 0) {
            throw Refusal(413, "The body is larger than $maxBodyBytes bytes.")
        }
        content
    }

    private fun <T> readBody(media: Array<out Medium<T>>): T {
        val type = try {
            MediaType.parseMediaType(servlet.contentType ?: "application/octet-stream")
        } catch (error: InvalidMediaTypeException) {
            null
        }
        if (type == null || media.none { it.covers(type) }) {
            throw Refusal(415, "The body's media type must be ${media.joinToString(" or ") { it.range }}.")
        }
        return media.filter { it.covers(type) }.minBy { it.range.count('*'::equals) }.read(type)
    }

    private fun decodedBody(type: MediaType): String = try {
        (type.charset ?: Charsets.UTF_8).newDecoder().decode(ByteBuffer.wrap(bytes)).toString().removePrefix("\uFEFF")
    } catch (error: CharacterCodingException) {
        throw Refusal(400, "The body is not text in ${type.charset ?: Charsets.UTF_8}.")
    }

    // A filter that asks for a parameter makes the container consume the form. The query's values come first.
    private fun parsedForm(): Fields {
        val fields = servlet.parameterMap.flatMap { (name, values) ->
            values.drop(inQuery.all.count { it.name == name }).map { Field(name, it) }
        }
        return Fields(fields) { it }
    }

    private fun parts(): List<Field> = try {
        servlet.parts.map { part ->
            val file = FilePart(part.inputStream.use { it.readBytes() }, part.submittedFileName ?: "", part.contentType)
            Field(part.name, file)
        }
    } catch (error: Exception) {
        servlet.servletContext.log("A multipart body cannot be read: $error")
        throw Refusal(400, "The multipart body cannot be read, or is too large.")
    }
}

/** Returns each parameter's raw text. Unless it [isWhole], the route may be mounted anywhere before the path's end. */
internal fun matchPath(route: String, path: String, isWhole: Boolean = false): List<String>? {
    if (route.replace("{}", "").contains('{')) {
        val pieces = route.split('{', '}').mapIndexed { index, piece ->
            if (index % 2 == 0) Regex.escape(piece) else "(${piece.ifEmpty { "[^/]+" }})"
        }
        return Regex(pieces.joinToString("", if (isWhole) "^" else "", "$")).find(path)?.groupValues?.drop(1)
    }
    val wanted = route.split('/').drop(1)
    val given = path.split('/').drop(1).let { if (isWhole) it else it.takeLast(wanted.size) }
    if (given.size != wanted.size) return null
    return wanted.zip(given).flatMap { (template, segment) ->
        val literals = template.split("{}")
        if (literals.size > 1) between(literals, segment) ?: return null
        else if (percentDecoded(template) == percentDecoded(segment)) emptyList()
        else return null
    }
}

/** Each parameter but the first is as short as it can be, so `{}.{}` reads `a.b.json` as `a.b` and `json`. */
private fun between(literals: List<String>, segment: String): List<String>? {
    if (!segment.startsWith(literals.first()) || !segment.endsWith(literals.last())) return null
    var rest = segment.drop(literals.first().length).dropLast(literals.last().length)
    val values = literals.drop(1).dropLast(1).asReversed().map { literal ->
        // With nothing between two parameters, the second is a label or a matrix.
        val start = if (literal.isEmpty()) rest.indexOfLast { it in ".;" } else rest.dropLast(1).lastIndexOf(literal)
        if (start < 0) return null
        rest.drop(start + literal.length).also { rest = rest.take(start) }
    }
    return if (rest.isEmpty()) null else listOf(rest) + values.asReversed()
}
