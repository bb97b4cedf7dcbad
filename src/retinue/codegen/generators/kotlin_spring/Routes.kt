import org.springframework.http.MediaType
import org.springframework.http.ResponseEntity
import org.springframework.web.context.request.ServletWebRequest
import org.springframework.web.servlet.HandlerMapping

/** A query field or a header that a request must have. A null [value] stands for any. */
internal class Selector(private val place: String, private val name: String, private val value: String?) {
    fun holds(request: ServletWebRequest): Boolean {
        val query = Fields.split(request.request.queryString.orEmpty(), '&', ::formDecoded)
        val given = if (place == "query") query.text(name) else request.getHeader(name)
        return given != null && (value == null || value == given)
    }
}

internal class Route(
    val method: String,
    val path: String,
    val handle: (ServletWebRequest) -> ResponseEntity<ByteArray>?,
    vararg val selectors: Selector,
) {
    fun takes(given: String) = given == method || given == "HEAD" && method == "GET"
}

/** Passes a request that Spring matched with [pattern] to the first of [routes] that fits it. */
internal fun dispatch(request: ServletWebRequest, pattern: String, routes: List<Route>): ResponseEntity<ByteArray>? {
    val path = unmountedPath(request, pattern)
    val onPath = routes.filter { matchPath(it.path, path, isWhole = true) != null }
    val withMethod = onPath.filter { it.takes(request.request.method) }
    withMethod.find { route -> route.selectors.all { it.holds(request) } }?.let { return it.handle(request) }
    val isWrongMethod = onPath.isNotEmpty() && withMethod.isEmpty()
    val response = ResponseEntity.status(if (isWrongMethod) 405 else 404).contentType(MediaType.APPLICATION_JSON)
    if (isWrongMethod) response.header("Allow", onPath.map { it.method }.distinct().joinToString())
    val message = if (isWrongMethod) "The method is not allowed." else "Not found."
    return response.body(jsonBytes(mapOf("message" to message, "issues" to emptyList<Any>())))
}

/** Returns the raw path, without the context's and the servlet's paths or a prefix that Spring adds to patterns. */
private fun unmountedPath(request: ServletWebRequest, pattern: String): String {
    fun depth(path: Any) = path.toString().trimEnd('/').count { it == '/' }
    val servlet = request.request
    val outside = depth(servlet.requestURI) - depth(servlet.getAttribute(HandlerMapping.PATH_WITHIN_HANDLER_MAPPING_ATTRIBUTE))
    val prefix = depth(servlet.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE)) - depth(pattern)
    return servlet.requestURI.split('/').drop(1 + maxOf(outside + prefix, 0)).joinToString("/", prefix = "/")
}
