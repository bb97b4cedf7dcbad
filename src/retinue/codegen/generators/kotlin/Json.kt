import com.fasterxml.jackson.annotation.JacksonAnnotationsInside
import com.fasterxml.jackson.annotation.JsonAutoDetect
import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility
import com.fasterxml.jackson.annotation.JsonInclude
import com.fasterxml.jackson.annotation.JsonIncludeProperties
import com.fasterxml.jackson.annotation.JsonProperty
import com.fasterxml.jackson.annotation.JsonValue
import com.fasterxml.jackson.core.JsonParser
import com.fasterxml.jackson.databind.DeserializationContext
import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.annotation.JsonDeserialize
import com.fasterxml.jackson.databind.annotation.JsonNaming
import com.fasterxml.jackson.databind.exc.MismatchedInputException
import java.lang.reflect.Modifier
import java.util.IdentityHashMap

/** Jackson writes the class's fields, and reads it with its companion, a [Reader]. */
@Target(AnnotationTarget.CLASS)
@JacksonAnnotationsInside
@JsonAutoDetect(
    fieldVisibility = Visibility.ANY,
    getterVisibility = Visibility.NONE,
    isGetterVisibility = Visibility.NONE,
)
@JsonInclude(JsonInclude.Include.NON_NULL)
@JsonNaming
@JsonDeserialize(using = ModelDeserializer::class)
annotation class JsonModel

/** Marks unknown properties that the schema does not ask for. A server sends only those that [names] lists. */
@Target(AnnotationTarget.FIELD, AnnotationTarget.FUNCTION)
annotation class Undeclared(val names: JsonIncludeProperties = JsonIncludeProperties())

/** The value of a property that may be absent or null. `Present(null)` is null, and `null` is absent. */
data class Present<out T>(@get:JsonValue val value: T)

/** A file in a multipart body. */
class FilePart(val content: ByteArray, val name: String = "file", val mediaType: String? = null)

/** A class with too many properties to be a data class. It compares and prints as its JSON. */
abstract class WideModel {
    private fun tree(): JsonNode = mapper.valueToTree(this)

    override fun equals(other: Any?) = other is WideModel && other.javaClass == javaClass && other.tree() == tree()

    override fun hashCode() = tree().hashCode()

    override fun toString() = javaClass.simpleName + tree()
}

/** Reads the data class that it is the companion of. It lists the properties in the class's order. */
abstract class RecordReader<T>(vararg parts: Properties.() -> Unit) : Reader<T> {
    private val type = javaClass.declaringClass
    internal val properties by lazy { Properties().apply { parts.forEach { it() } } }
    private val constructor by lazy { type.constructors.filterNot { it.isSynthetic }.maxBy { it.parameterCount } }

    // The fields of a WideModel that its constructor does not take.
    private val remainingFields by lazy {
        val fields = type.fields.filterNot { Modifier.isTransient(it.modifiers) }
            .associateBy { it.getAnnotation(JsonProperty::class.java)?.value ?: it.name }
        properties.named.keys.drop(constructor.parameterCount - if (properties.parent == null) 0 else 1).map(fields::getValue)
    }

    internal fun unknownIn(json: JsonNode) = json.names().count { !properties.declares(it) }

    override fun read(json: JsonNode): T {
        val values = properties.read(json)
        val model = constructor.newInstance(*values.take(constructor.parameterCount).toTypedArray())
        if (model is WideModel) {
            remainingFields.zip(values.drop(constructor.parameterCount)) { field, value -> field.set(model, value) }
            if (properties.isOpen) type.getField("additionalProperties").set(model, values.last())
        }
        @Suppress("UNCHECKED_CAST")
        return model as T
    }
}

class Properties internal constructor() : Readers() {
    internal val named = LinkedHashMap<String, Reader<*>>()
    internal var isOpen = true
    internal var parent: RecordReader<*>? = null
    private val needed = HashSet<String>()
    private val ignored = HashSet<String>()
    private var others: Reader<*> = any
    private val rules = ArrayList<Reader<*>>()

    fun required(name: String, reader: Reader<*>) {
        named[name] = reader
        needed += name
    }

    fun optional(name: String, reader: Reader<*>) {
        named[name] = reader
    }

    /** Reads the inherited properties into one value, which comes before the class's own. */
    fun extending(reader: RecordReader<*>) {
        parent = reader
    }

    /** Asks more of an inherited property. */
    fun narrowing(name: String, reader: Reader<*>, isRequired: Boolean = false) {
        rules += Reader { json -> gathering { property(json, name, reader, isRequired) } }
    }

    /** Drops properties that belong only to the other direction, such as an `id` that a client sends back. */
    fun ignoring(vararg names: String) {
        ignored += names
    }

    fun additional(reader: Reader<*>) {
        others = reader
    }

    fun closed() {
        isOpen = false
        others = Reader { mismatch("is not a known property") }
    }

    fun count(min: Int = 0, max: Int = Int.MAX_VALUE) {
        rules += any.size(min, max)
    }

    /** Requires between [min] and [max] of these sets of names to be present in full. */
    fun having(vararg sets: List<String>, min: Int = 0, max: Int = sets.size) {
        val amount = if (max == 0) "none" else if (max == min) "exactly $min" else "at least $min"
        rules += Reader { json ->
            if (sets.count { it.all(json::has) } !in min..max) mismatch("must have $amount of ${sets.joinToString()}")
        }
    }

    private val lineage get() = generateSequence(this) { it.parent?.properties }

    internal fun declares(name: String) = lineage.any { name in it.named }

    private fun Gathering.property(json: JsonNode, name: String, reader: Reader<*>, isRequired: Boolean) = at(name) {
        if (json.has(name)) reader.read(json[name]) else if (isRequired) mismatch("is required") else null
    }

    private fun Gathering.inherited(json: JsonNode, reader: RecordReader<*>): Any? = try {
        val part = mapper.createObjectNode()
        json.names().filter(reader.properties::declares).forEach { part.replace(it, json[it]) }
        reader.read(part)
    } catch (error: Mismatch) {
        problems += error.problems
        null
    }

    internal fun read(json: JsonNode): List<Any?> = gathering {
        if (!json.isObject) mismatch("must be an object")
        rules.forEach { it.read(json) }
        val values = listOfNotNull(parent).map { inherited(json, it) } +
            named.map { (name, reader) -> property(json, name, reader, name in needed) }
        val unknown = json.names().filter { name -> lineage.none { name in it.named || name in it.ignored } }
        val rest = unknown.associateWith { at(it) { others.read(json[it]) } }
        if (isOpen) values + listOf(rest) else values
    }
}

/** Reads the enum that it is the companion of. */
abstract class EnumReader<T>(text: (T) -> String) : Reader<T> {
    @Suppress("UNCHECKED_CAST")
    private val entries by lazy { (javaClass.declaringClass.enumConstants as Array<T>).associateBy(text) }

    override fun read(json: JsonNode): T = entries[json.textOrNull()] ?: notAmong(entries.keys)
}

/** Reads a class that holds one value. */
abstract class ValueReader<T>(build: Readers.() -> Reader<T>) : Reader<T> by reader(build)

/**
 * Reads a union: by its tag, or else as the member that fits and leaves the fewest properties unknown.
 * The first member wins a tie. Unless the union [isOpen], a value must have one of its tags.
 */
abstract class UnionReader<T>(
    private val tag: String? = null,
    private val isOpen: Boolean = false,
    members: Members<T>.() -> Unit,
) : Reader<T> {
    private val members by lazy { Members<T>().apply(members) }

    override fun read(json: JsonNode): T {
        if (tag == null) return remembered(json)
        val member = if (json.isObject) members.tagged[json[tag]?.textOrNull()] ?: members.default else null
        if (member != null) return member.read(json)
        if (isOpen) return remembered(json)
        if (!json.isObject) mismatch("must be an object")
        return gathering { at<T>(tag) { notAmong(members.tagged.keys) } }!!
    }

    // Without this, nested unions would take time that is exponential in the depth of the value.
    private fun remembered(json: JsonNode): T {
        val outer = verdicts.get()
        val known = outer ?: IdentityHashMap<JsonNode, HashMap<Any, Result<*>>>().also(verdicts::set)
        try {
            @Suppress("UNCHECKED_CAST")
            return known.getOrPut(json, ::HashMap).getOrPut(this) { attempt { best(json) } }.getOrThrow() as T
        } finally {
            if (outer == null) verdicts.remove()
        }
    }

    private fun best(json: JsonNode): T {
        val reasons = members.all.sortedBy { unknownTo(it, json) }.map { member ->
            attempt { member.read(json) }.fold({ return it }, { it as Mismatch })
        }
        // A member that fails further inside is more likely the one that was meant.
        throw reasons.firstOrNull { it.problems[0].place.isNotEmpty() }
            ?: Mismatch(reasons.map { it.problems[0].message }.distinct().joinToString(", or "))
    }

    private fun unknownTo(member: Reader<*>, json: JsonNode): Int = when (member) {
        is RecordReader -> member.unknownIn(json)
        is UnionReader -> member.members.all.minOf { unknownTo(it, json) }
        else -> json.size()
    }
}

class Members<T> internal constructor() : Readers() {
    internal val all = ArrayList<Reader<T>>()
    internal val tagged = LinkedHashMap<String?, Reader<T>>()
    internal var default: Reader<T>? = null

    /** Adds the member that also takes the objects with any other tag, or with none. */
    fun fallback(reader: Reader<T>, vararg tags: String) {
        member(reader, *tags)
        default = reader
    }

    fun member(reader: Reader<T>, vararg tags: String) {
        all += reader
        tags.associateWithTo(tagged) { reader }
    }
}

internal fun companionOf(context: DeserializationContext): Reader<*> {
    val type = context.contextualType.rawClass
    // The wrapper of a union's member is read as the union.
    return (type.declaringClass ?: type).getField("Companion").get(null) as Reader<*>
}

internal fun Reader<*>.read(parser: JsonParser, context: DeserializationContext): Any? = try {
    read(context.readTree(parser).shallow())
} catch (error: Mismatch) {
    throw MismatchedInputException.from(parser, null as Class<*>?, error.message).apply { initCause(error) }
}

private val verdicts = ThreadLocal<IdentityHashMap<JsonNode, HashMap<Any, Result<*>>>?>()

private inline fun <T> attempt(read: () -> T): Result<T> = try {
    Result.success(read())
} catch (error: Mismatch) {
    Result.failure(error)
}

private fun notAmong(texts: Set<String?>): Nothing =
    mismatch("must be one of " + texts.joinToString(limit = 20) { "\"$it\"" })
