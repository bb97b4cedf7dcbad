import tools.jackson.core.JacksonException
import tools.jackson.core.JsonParser
import tools.jackson.databind.AnnotationIntrospector
import tools.jackson.databind.BeanProperty
import tools.jackson.databind.DeserializationContext
import tools.jackson.databind.JsonNode
import tools.jackson.databind.MapperFeature
import tools.jackson.databind.ObjectMapper
import tools.jackson.databind.ValueDeserializer
import tools.jackson.databind.json.JsonMapper
import tools.jackson.databind.node.StringNode

// What Jackson 3 spells differently from Jackson 2.

class ModelDeserializer(private val reader: Reader<*>? = null) : ValueDeserializer<Any?>() {
    override fun createContextual(context: DeserializationContext, property: BeanProperty?): ValueDeserializer<*> =
        ModelDeserializer(companionOf(context))

    override fun deserialize(parser: JsonParser, context: DeserializationContext) = reader!!.read(parser, context)
}

internal typealias JsonException = JacksonException

private fun builder() = JsonMapper.builder().disable(MapperFeature.SORT_PROPERTIES_ALPHABETICALLY)

internal val mapper: ObjectMapper = builder().build()

internal fun mapperWith(introspector: AnnotationIntrospector): ObjectMapper =
    builder().annotationIntrospector(introspector).build()

internal fun textNode(text: String): JsonNode = StringNode(text)

internal fun JsonNode.names(): Sequence<String> = propertyNames().asSequence()

internal fun JsonNode.textOrNull(): String? = if (isString) stringValue() else null

// `doubleValue` throws for a number that is out of range.
internal fun JsonNode.isFinite() = isNumber && numberValue().toDouble().isFinite()
