import com.fasterxml.jackson.core.JsonParser
import com.fasterxml.jackson.core.JsonProcessingException
import com.fasterxml.jackson.databind.AnnotationIntrospector
import com.fasterxml.jackson.databind.BeanProperty
import com.fasterxml.jackson.databind.DeserializationContext
import com.fasterxml.jackson.databind.JsonDeserializer
import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.ObjectMapper
import com.fasterxml.jackson.databind.SerializationFeature
import com.fasterxml.jackson.databind.deser.ContextualDeserializer
import com.fasterxml.jackson.databind.node.TextNode

// What Jackson 2 spells differently from Jackson 3.

class ModelDeserializer(private val reader: Reader<*>? = null) : JsonDeserializer<Any?>(), ContextualDeserializer {
    override fun createContextual(context: DeserializationContext, property: BeanProperty?): JsonDeserializer<*> =
        ModelDeserializer(companionOf(context))

    override fun deserialize(parser: JsonParser, context: DeserializationContext) = reader!!.read(parser, context)
}

internal typealias JsonException = JsonProcessingException

internal val mapper: ObjectMapper = ObjectMapper()
    .registerModules(ObjectMapper.findModules().filter { it.javaClass.simpleName == "JavaTimeModule" })
    .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)

internal fun mapperWith(introspector: AnnotationIntrospector): ObjectMapper =
    mapper.copy().setAnnotationIntrospector(introspector)

internal fun textNode(text: String): JsonNode = TextNode(text)

internal fun JsonNode.names(): Sequence<String> = fieldNames().asSequence()

internal fun JsonNode.textOrNull(): String? = textValue()

internal fun JsonNode.isFinite() = isNumber && doubleValue().isFinite()
