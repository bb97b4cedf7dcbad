import ROOT.json.FilePart
import ROOT.json.JsonException
import ROOT.json.mapper
import ROOT.json.mismatch
import ROOT.json.shallow
import ROOT.json.textNode
import com.fasterxml.jackson.databind.DeserializationFeature
import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.BooleanNode
import com.fasterxml.jackson.databind.node.ObjectNode
import com.fasterxml.jackson.databind.node.POJONode

// The most levels of brackets in the name of a deepObject's field.
private const val MAX_NESTING = 32

private val NUMBER = Regex("""-?(0|[1-9][0-9]{0,400})(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?""")
private val ESCAPES = Regex("(?:%[0-9a-fA-F]{2})++")
private val BRACKETS = Regex("""\[([^\[\]]*)]""")
private val strictJson = mapper.reader().with(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)

private typealias Decode = (String) -> String

/** How to turn text back into a value. Text that does not fit its shape stays text, to be refused later. */
internal sealed interface Shape {
    enum class Scalar : Shape { STRING, NUMBER, BOOLEAN, FILE, ANY }

    class Items(val items: Shape) : Shape

    class Record(val properties: Map<String, Shape>, val others: Shape?) : Shape {
        val isOpen get() = others != null || properties.isEmpty()

        fun at(name: String) = properties[name] ?: others ?: Scalar.ANY
    }

    class Either(val options: List<Shape>) : Shape
}

internal enum class Style(delimiter: String = ",") {
    SIMPLE, LABEL, MATRIX, FORM, SPACE("%20|[+ ]"), PIPE("%7[cC]|[|]"), DEEP, JSON, COOKIE, WHOLE;

    val delimiter = Regex(delimiter)
}

/** The shapes and styles with which a controller describes its parameters. */
internal open class Slots {
    val string = Shape.Scalar.STRING
    val number = Shape.Scalar.NUMBER
    val boolean = Shape.Scalar.BOOLEAN
    val file = Shape.Scalar.FILE
    val any = Shape.Scalar.ANY

    fun array(items: Shape) = Shape.Items(items)
    fun record(vararg properties: Pair<String, Shape>, others: Shape? = null) = Shape.Record(properties.toMap(), others)
    fun either(vararg options: Shape) = Shape.Either(options.toList())

    fun simple(name: String, shape: Shape, explode: Boolean = false) = Slot(name, shape, Style.SIMPLE, explode)
    fun label(name: String, shape: Shape, explode: Boolean = false) = Slot(name, shape, Style.LABEL, explode)
    fun matrix(name: String, shape: Shape, explode: Boolean = false) = Slot(name, shape, Style.MATRIX, explode)
    fun form(name: String, shape: Shape, explode: Boolean = true) = Slot(name, shape, Style.FORM, explode)
    fun spaceDelimited(name: String, shape: Shape, explode: Boolean = false) = Slot(name, shape, Style.SPACE, explode)
    fun pipeDelimited(name: String, shape: Shape, explode: Boolean = false) = Slot(name, shape, Style.PIPE, explode)
    fun deepObject(name: String, shape: Shape) = Slot(name, shape, Style.DEEP, true)
    fun cookie(name: String, shape: Shape, explode: Boolean = true) = Slot(name, shape, Style.COOKIE, explode)
    fun querystring(name: String, shape: Shape = any) = Slot(name, shape, Style.WHOLE, false)
    fun queryForm(name: String, vararg fields: Slot) = Slot(name, any, Style.WHOLE, false, fields)
    fun json(name: String, explode: Boolean = false) = Slot(name, any, Style.JSON, explode)

    fun formOf(vararg slots: Slot, others: Shape = any) = FormReader { it.read(slots, others) }

    /** A form that is a union, whose field [tag] selects one of the [cases]. */
    fun byTag(tag: String, usual: FormReader, vararg cases: Pair<List<String>, FormReader>) = FormReader { fields ->
        val label = fields.text(tag)
        (cases.firstOrNull { label != null && label in it.first }?.second ?: usual).read(fields)
    }
}

/** A way to read the fields of a form or a multipart body. */
internal class FormReader(val read: (Fields) -> JsonNode)

/** A parameter, or a field of a form. */
internal class Slot(
    val name: String,
    val shape: Shape,
    val style: Style,
    val explode: Boolean,
    val fields: Array<out Slot>? = null,
) {
    /** The object whose properties are fields of their own. */
    val spread = shape.options.filterIsInstance<Shape.Record>().firstOrNull()?.takeIf { explode && style != Style.DEEP }

    fun owns(field: String) = style != Style.WHOLE &&
        (field == name || field == "$name[]" || style == Style.DEEP && field.startsWith("$name["))

    /** Reads the value from a text that holds nothing else: a header, or its part of the path. */
    fun alone(raw: String, decode: Decode): JsonNode? = when (style) {
        Style.JSON -> jsonOrText(decode(raw))
        Style.MATRIX -> Fields.split(raw, ';', decode).takeIf { raw.startsWith(';') }?.read(arrayOf(this))?.get(name)
        Style.LABEL -> if (raw.startsWith('.')) delimited(raw.drop(1), decode) else null
        else -> delimited(raw, decode)
    }

    /** Reads a delimited value. The text is split before it is decoded. */
    fun delimited(raw: String, decode: Decode): JsonNode = shape.options.firstNotNullOfOrNull { option ->
        val pieces = if (style == Style.LABEL && explode) raw.split('.') else raw.split(style.delimiter)
        when (option) {
            is Shape.Items -> {
                val isText = option.items.options.any { it != Shape.Scalar.NUMBER && it != Shape.Scalar.BOOLEAN }
                val texts = pieces.map(decode).flatMap { if (isText) listOf(it) else it.split(',') }
                arrayFrom(texts.map { option.items.read(it) })
            }
            is Shape.Record -> {
                val pairs = if (explode) pieces.map { it.split('=', limit = 2) } else pieces.chunked(2)
                if (pairs.any { it.size < 2 }) null
                else objectOf(pairs.map { it.map(decode) }.map { (key, text) -> key to option.at(key).read(text) })
            }
            else -> option.readOrNull(decode(raw))
        }
    } ?: textNode(decode(raw))
}

/** One field of a request. Its name is decoded, and its text is not. */
internal class Field private constructor(val name: String, private val text: String?, val part: FilePart?) {
    constructor(name: String, raw: String) : this(name, raw, null)
    constructor(name: String, part: FilePart) : this(name, null, part)

    val raw get() = text ?: String(part!!.content)
}

/** The fields of a query, a form, a Cookie header or a matrix. */
internal class Fields(val all: List<Field>, private val decode: Decode) {
    val claimed = HashSet<String>()

    /** Removes the double quotes that a cookie's value may have around it. */
    fun unquoted() = Fields(all.map { Field(it.name, it.raw.removeSurrounding("\"")) }, decode)

    fun text(name: String) = all.lastOrNull { it.name == name }?.let { decode(it.raw) }

    fun claim(name: String) = text(name).also { claimed += name }

    fun read(slots: Array<out Slot>, others: Shape? = null): JsonNode {
        val free = all.filter { field ->
            val name = field.name
            name !in claimed && slots.none { it.owns(name) || name in it.spread?.properties.orEmpty() }
        }
        val values = slots.map { slot ->
            if (slot.style == Style.WHOLE) return@map slot.name to (if (free.isEmpty()) null else whole(slot, free))
            val source = if (slot.style == Style.COOKIE) Fields(all) { it } else this
            val own = all.filter { slot.owns(it.name) }
            val spread = slot.spread?.let { record ->
                val inside = all.filter { it.name in record.properties } + if (record.isOpen) free else emptyList()
                if (inside.isEmpty()) null else source.grouped(inside, record)
            }
            slot.name to (spread ?: if (own.isEmpty()) null else source.valueOf(slot, own))
        }
        val keeps = others != null && slots.none { it.spread?.isOpen == true }
        return grouped(if (keeps) free else emptyList(), Shape.Record(emptyMap(), others)).setAll(objectOf(values))
    }

    /** Reads a parameter that is the whole query string: a form, JSON if it has no shape, or else text. */
    private fun whole(slot: Slot, fields: List<Field>): JsonNode {
        if (slot.fields != null) return Fields(fields, decode).read(slot.fields, Shape.Scalar.ANY)
        val text = fields.joinToString("&") { if (it.raw.isEmpty()) it.name else "${it.name}=${decode(it.raw)}" }
        return if (slot.shape == Shape.Scalar.ANY) jsonOrText(text) else slot.shape.read(text)
    }

    private fun valueOf(slot: Slot, own: List<Field>): JsonNode = when {
        slot.style == Style.JSON && slot.explode -> arrayFrom(own.map { jsonOrText(decode(it.raw)) })
        slot.style == Style.JSON -> jsonOrText(decode(own.last().raw))
        slot.style == Style.DEEP -> nested(own.map { steps(it.name.drop(slot.name.length)) to it }, slot.shape)
        slot.explode || slot.shape.holdsFiles -> repeated(own, slot.shape)
        else -> slot.delimited(own.last().raw, decode)
    }

    private fun grouped(fields: List<Field>, record: Shape.Record) =
        objectOf(fields.groupBy { it.name }.map { (name, same) -> name to repeated(same, record.at(name)) })

    /** Reads a value that is sent as one field for each item. */
    private fun repeated(fields: List<Field>, shape: Shape): JsonNode {
        val list = shape.options.filterIsInstance<Shape.Items>().firstOrNull()
        val scalars = shape.options.takeWhile { it is Shape.Scalar }
        val single = if (fields.size == 1) scalars.firstNotNullOfOrNull { oneOrNull(fields[0], it) } else null
        return single ?: when {
            list != null -> arrayFrom(fields.map { one(it, list.items) })
            shape == Shape.Scalar.ANY -> arrayFrom(fields.map { one(it, shape) })
            else -> one(fields.last(), shape)
        }
    }

    private fun one(field: Field, shape: Shape) =
        shape.options.firstNotNullOfOrNull { oneOrNull(field, it) } ?: textNode(decode(field.raw))

    private fun oneOrNull(field: Field, shape: Shape): JsonNode? {
        val isFile = shape == Shape.Scalar.FILE || shape == Shape.Scalar.ANY && !field.part?.name.isNullOrEmpty()
        return if (isFile) field.part?.let(::POJONode) else shape.readOrNull(decode(field.raw))
    }

    private fun steps(brackets: String) = BRACKETS.findAll(brackets).map { it.groupValues[1] }.toList()
        .also { if (it.size > MAX_NESTING) mismatch("is nested more than $MAX_NESTING deep") }

    private fun nested(fields: List<Pair<List<String>, Field>>, shape: Shape): JsonNode {
        val deeper = fields.filter { it.first.isNotEmpty() }
        if (deeper.isEmpty()) return repeated(fields.map { it.second }, shape)
        val list = shape.options.filterIsInstance<Shape.Items>().firstOrNull()
        val record = shape.options.filterIsInstance<Shape.Record>().firstOrNull()
        val isList = (list != null || record == null) && deeper.all { it.first[0].all(Char::isDigit) }
        var next = 0
        fun keyOf(step: String) = step.ifEmpty { "$next" }.also { next = maxOf(next, (it.toIntOrNull() ?: 0) + 1) }
        val groups = deeper.groupBy({ keyOf(it.first[0]) }, { it.first.drop(1) to it.second }).toList()
        val any = Shape.Scalar.ANY
        if (!isList) return objectOf(groups.map { (name, same) -> name to nested(same, record?.at(name) ?: any) })
        return arrayFrom(groups.sortedBy { it.first.toIntOrNull() }.map { nested(it.second, list?.items ?: any) })
    }

    companion object {
        fun split(text: String, separator: Char, decode: Decode): Fields {
            val pairs = text.split(separator).map(String::trim).filter(String::isNotEmpty)
            return Fields(pairs.map { Field(decode(it.substringBefore('=')), it.substringAfter('=', "")) }, decode)
        }
    }
}

private val Shape.options get() = if (this is Shape.Either) options else listOf(this)

private val Shape.holdsFiles: Boolean
    get() = options.any { it == Shape.Scalar.FILE || it is Shape.Items && it.items.holdsFiles }

private fun Shape.read(text: String) = options.firstNotNullOfOrNull { it.readOrNull(text) } ?: textNode(text)

private fun Shape.readOrNull(text: String): JsonNode? = when (this) {
    Shape.Scalar.STRING, Shape.Scalar.ANY -> textNode(text)
    Shape.Scalar.NUMBER -> if (NUMBER.matches(text)) parsedJson(text) else null
    Shape.Scalar.BOOLEAN -> text.toBooleanStrictOrNull()?.let(BooleanNode::valueOf)
    is Shape.Items, is Shape.Record -> parsedJson(text)?.takeIf { it.isArray || it.isObject }?.shallow()
    else -> null
}

private fun jsonOrText(text: String) = parsedJson(text)?.shallow() ?: textNode(text)

internal fun arrayFrom(items: List<JsonNode>): JsonNode = mapper.createArrayNode().addAll(items)

internal fun objectOf(values: List<Pair<String, JsonNode?>>): ObjectNode =
    mapper.createObjectNode().apply { values.forEach { (name, value) -> if (value != null) replace(name, value) } }

internal fun parsedJson(text: String): JsonNode? = try {
    strictJson.readTree(text)?.takeUnless { it.isMissingNode }
} catch (error: JsonException) {
    null
}

internal fun formDecoded(raw: String) = percentDecoded(raw.replace('+', ' '))

internal fun percentDecoded(raw: String) = ESCAPES.replace(raw) { run ->
    String(ByteArray(run.value.length / 3) { run.value.substring(3 * it + 1, 3 * it + 3).toInt(16).toByte() })
}
