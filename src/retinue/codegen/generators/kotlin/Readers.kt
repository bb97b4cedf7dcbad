import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.POJONode
import java.math.BigDecimal
import java.math.BigInteger

// Reading recurses, so a deeper value is refused.
private const val MAX_DEPTH = 128

// Reading stops when it has found this many problems.
private const val MAX_PROBLEMS = 100

/** Turns JSON into a value, and coerces nothing. Throws [Mismatch]. */
fun interface Reader<out T> {
    fun read(json: JsonNode): T
}

/** What is wrong, and the names and indexes that lead there. */
data class Problem(val place: List<Any>, val message: String)

/** A value does not fit its schema. */
class Mismatch(val problems: List<Problem>) : RuntimeException(null, null, false, false) {
    constructor(message: String) : this(listOf(Problem(emptyList(), message)))

    override val message: String
        get() = problems.joinToString("; ") { "${it.place.joinToString(".").ifEmpty { "The value" }} ${it.message}" }
}

/** Returns a reader that is built on first use, so that readers can refer to each other. */
fun <T> reader(build: Readers.() -> Reader<T>): Reader<T> {
    val built by lazy { Readers().build() }
    return Reader { built.read(it) }
}

/** The readers and checks from which a model builds its own reader. */
open class Readers internal constructor() {
    val any = Reader { it }
    val nothing = Reader<JsonNode> { mismatch("is not allowed") }
    val string = Reader<String> { it.textOrNull() ?: mismatch("must be a string") }
    val boolean = Reader { if (it.isBoolean) it.booleanValue() else mismatch("must be true or false") }
    val double = Reader { if (it.isFinite()) it.doubleValue() else mismatch("must be a number") }
    val bigInteger = Reader<BigInteger> { if (it.isWhole()) it.bigIntegerValue() else mismatch("must be an integer") }
    val long = bigInteger.must("fit in 64 bits") { it.bigIntegerValue().bitLength() < 64 }.into { it.toLong() }
    val int = bigInteger.must("fit in 32 bits") { it.bigIntegerValue().bitLength() < 32 }.into { it.toInt() }
    val file = Reader { (it as? POJONode)?.pojo as? FilePart ?: mismatch("must be a file") }

    fun <T> nullable(reader: Reader<T>) = Reader { if (it.isNull) null else reader.read(it) }

    fun <T> present(reader: Reader<T>) = nullable(reader).into { Present(it) }

    @Suppress("UNCHECKED_CAST")
    fun <T> list(items: Reader<T>) = Reader { json ->
        if (!json.isArray) mismatch("must be an array")
        gathering { json.mapIndexed { index, item -> at(index) { items.read(item) } } } as List<T>
    }

    @Suppress("UNCHECKED_CAST")
    fun <T> map(values: Reader<T>) = Reader { json ->
        if (!json.isObject) mismatch("must be an object")
        val names = json.names()
        gathering { names.associateWith { at(it) { values.read(json[it]) } } } as Map<String, T>
    }

    fun <T> either(first: Reader<T>, second: Reader<T>) = Reader {
        try {
            first.read(it)
        } catch (error: Mismatch) {
            second.read(it)
        }
    }

    fun <T, R> Reader<T>.into(convert: (T) -> R) = Reader { convert(this@into.read(it)) }

    /** Checks a value, and then has Jackson make an [R] of it. */
    inline fun <reified R : Any> Reader<*>.bound() = bound(R::class.java)

    fun <R : Any> Reader<*>.bound(type: Class<R>) = Reader<R> { json ->
        this@bound.read(json)
        val value = try {
            mapper.treeToValue(json, type)
        } catch (error: JsonException) {
            null
        }
        value ?: mismatch("must be a valid ${type.simpleName}")
    }

    fun <T> Reader<T>.atLeast(bound: String) = must("be at least $bound") { it.decimalValue() >= BigDecimal(bound) }

    fun <T> Reader<T>.atMost(bound: String) = must("be at most $bound") { it.decimalValue() <= BigDecimal(bound) }

    fun <T> Reader<T>.above(bound: String) = must("be above $bound") { it.decimalValue() > BigDecimal(bound) }

    fun <T> Reader<T>.below(bound: String) = must("be below $bound") { it.decimalValue() < BigDecimal(bound) }

    fun <T> Reader<T>.multipleOf(step: String) =
        must("be a multiple of $step") { (it.decimalValue() % BigDecimal(step)).signum() == 0 }

    /** Counts characters, items or properties. */
    fun <T> Reader<T>.size(min: Int = 0, max: Int = Int.MAX_VALUE) =
        must(if (max == Int.MAX_VALUE) "have a size of at least $min" else "have a size of $min to $max") {
            (it.textOrNull()?.run { codePointCount(0, length) } ?: it.size()) in min..max
        }

    fun <T> Reader<T>.matching(pattern: String): Reader<T> {
        val expression = Regex(pattern)
        return must("match its pattern") {
            try {
                expression.containsMatchIn(it.textOrNull()!!)
            } catch (error: StackOverflowError) {
                mismatch("is too long for its pattern")
            }
        }
    }

    fun <T> Reader<T>.unique() = must("not repeat an item") { it.comparableItems().toSet().size == it.size() }

    /** Requires one of [values], which is a JSON array. */
    fun <T> Reader<T>.among(values: String): Reader<T> {
        val allowed = mapper.readTree(values).comparableItems().toSet()
        return must("be one of ${values.take(200)}") { comparable(it) in allowed }
    }

    private fun <T> Reader<T>.must(rule: String, holds: (JsonNode) -> Boolean) =
        Reader { json -> this@must.read(json).also { if (!holds(json)) mismatch("must $rule") } }
}

internal class Gathering {
    val problems = ArrayList<Problem>()

    /** Reads the part at [step]. If it does not fit, records its problems and returns null. */
    inline fun <T> at(step: Any, read: () -> T): T? = try {
        read()
    } catch (error: Mismatch) {
        note(step, error)
        null
    }

    fun note(step: Any, error: Mismatch) {
        error.problems.mapTo(problems) { it.copy(place = listOf(step) + it.place) }
        if (problems.size >= MAX_PROBLEMS) throw Mismatch(problems.take(MAX_PROBLEMS))
    }
}

/** Reads all the parts of a value, and then throws all their problems. */
internal inline fun <T> gathering(read: Gathering.() -> T): T =
    with(Gathering()) { read().also { if (problems.isNotEmpty()) throw Mismatch(problems) } }

internal fun mismatch(message: String): Nothing = throw Mismatch(message)

internal fun JsonNode.shallow(levels: Int = MAX_DEPTH): JsonNode =
    if (levels < 0) mismatch("is nested more than $MAX_DEPTH deep") else onEach { it.shallow(levels - 1) }

// Jackson 3's own `map` hides the one for an Iterable.
private fun JsonNode.comparableItems() = toList().map(::comparable)

private fun JsonNode.isWhole() = isIntegralNumber || isFinite() && decimalValue().stripTrailingZeros().scale() <= 0

// In JSON, 1 and 1.0 are the same.
private fun comparable(json: JsonNode): Any = when {
    json.isFinite() -> json.decimalValue().stripTrailingZeros()
    json.isArray -> json.comparableItems()
    json.isObject -> json.names().associateWith { comparable(json[it]) }
    else -> json
}
