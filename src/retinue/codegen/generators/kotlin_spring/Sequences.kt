import ROOT.json.mapper
import ROOT.json.textNode
import ROOT.json.textOrNull
import com.fasterxml.jackson.databind.JsonNode

private const val FAILURE_EVENT = "event: error\ndata: {\"error\":{\"message\":\"The server failed.\"}}\n\n"
private val LINE_END = Regex("\r\n|[\r\n]")

/** How the items of a body are set apart. */
internal interface Framing {
    /** Returns null in place of an item that is not JSON. */
    fun split(text: String): List<JsonNode?>

    fun written(item: JsonNode): String

    /** What is sent last when a stream fails, in case a proxy ends the body as if it were whole. */
    val failure: String

    fun join(items: Any?): ByteArray {
        val all = mapper.readTree(jsonBytes(items))
        return (0 until all.size()).joinToString("") { written(all[it]) }.toByteArray()
    }

    /** JSON Lines, or with a [start] a JSON text sequence. */
    class Delimited(private val start: String = "") : Framing {
        override fun split(text: String) = text.split(start.ifEmpty { "\n" }).filter(String::isNotBlank).map(::parsedJson)

        override fun written(item: JsonNode) = start + mapper.writeValueAsString(item) + "\n"

        override val failure get() = start + "{\"error\":"
    }

    /** Server-sent events whose JSON data alone is the item. */
    object Data : Framing {
        override val failure = FAILURE_EVENT

        override fun split(text: String) = Events().split(text).map { it["data"].textOrNull().orEmpty() }
            .takeWhile { it != "[DONE]" }.map(::parsedJson)

        override fun written(item: JsonNode) = "data: ${mapper.writeValueAsString(item)}\n\n"
    }

    /** Server-sent events. [withJson] names those whose data is JSON, and an asterisk stands for all. */
    class Events(private vararg val withJson: String) : Framing {
        override val failure = FAILURE_EVENT

        private fun hasJson(name: String?) = "*" in withJson || (name ?: "message") in withJson

        override fun split(text: String) = text.replace(LINE_END, "\n").split("\n\n").dropLast(1).mapNotNull(::event)

        private fun event(block: String): JsonNode? {
            val fields = block.split('\n').groupBy({ it.substringBefore(':') }) { it.substringAfter(':', "").removePrefix(" ") }
            val data = fields["data"]?.joinToString("\n") ?: return null
            val name = fields["event"]?.last()
            val values = listOf(
                "event" to name?.let(::textNode),
                "id" to fields["id"]?.last()?.let(::textNode),
                "retry" to fields["retry"]?.lastOrNull { it.all(Char::isDigit) }?.let(::parsedJson),
                "data" to ((if (hasJson(name)) parsedJson(data) else null) ?: textNode(data)),
            )
            return objectOf(values)
        }

        override fun written(item: JsonNode): String {
            fun textOf(node: JsonNode): String = node.textOrNull() ?: mapper.writeValueAsString(node)
            val fields = listOf("event", "id", "retry").filter { item.hasNonNull(it) }.map { "$it: ${textOf(item[it])}" }
            require(fields.none(LINE_END::containsMatchIn)) { "An event's name or id cannot hold a line break." }
            val isJson = hasJson(item.get("event")?.textOrNull())
            val data: String? = item.get("data")?.let { if (isJson) mapper.writeValueAsString(it) else textOf(it) }
            return (fields + data?.split(LINE_END).orEmpty().map { "data: $it" }).joinToString("") { it + "\n" } + "\n"
        }
    }
}
