// A user's program around the generated code. It prints its port, and then a verdict for each line of input.
package program

import java.lang.reflect.Proxy
import shop.json.*
import shop.models.*
import shop.server.*

fun described(pet: Pet) = when (pet) {
    is Cat -> "a cat with ${pet.lives} lives"
    is Dog -> "a dog called ${pet.name?.value}"
}

class Pets : PetsService {
    override fun addPet(query: AddPetQuery, body: Pet, call: Call): AddPetReply {
        call.responseHeaders.add("X-Seen", described(body))
        return when (query.answer) {
            AddPetQueryAnswer.EMPTY -> AddPetReply.NoContent
            AddPetQueryAnswer.TEXT -> AddPetReply.CreatedAsPlain("très bien")
            AddPetQueryAnswer.MISSING -> AddPetReply.NotFound(NotFound(reason = "gone"))
            AddPetQueryAnswer.TEAPOT -> AddPetReply.ClientError(418)
            AddPetQueryAnswer.NEW -> AddPetReply.Created(Cat(lives = 9))
            null -> AddPetReply.Created(body)
        }
    }

    override fun upload(body: UploadBody, call: Call) = UploadReply.Ok(
        jackson.valueToTree(listOf(body.files.map { listOf(it.name, it.mediaType, it.content.toHex()) }, body.pet, body.size)),
    )

    override fun replace(body: ReplaceContent?, call: Call) = when (body) {
        is ReplaceContent.AsForm -> ReplaceReply.Ok(jackson.valueToTree(body.value))
        is ReplaceContent.AsPlain -> ReplaceReply.Ok(jackson.valueToTree(body.value))
        is ReplaceContent.AsBinary -> ReplaceReply.OkAsBinary(body.value.reversedArray(), "image/png")
        null -> ReplaceReply.NoContent
    }

    override fun guarded(body: Pet, call: Call) = GuardedReply.Ok(jackson.valueToTree(call.principal))

    override fun classes(body: ClassesBody, call: Call) =
        ClassesReply.Ok(jackson.valueToTree(listOf<Any>(body.post, body.mail, body.tool).map { it.javaClass.simpleName }))

    override fun album(body: AlbumBody, call: Call) =
        AlbumReply.Ok(jackson.valueToTree(body.mapValues { it.value.content.toHex() }))

    override fun mine(call: Call) = MineReply.Ok(jackson.valueToTree("mine"))

    override fun byName(path: ByNamePath, call: Call) = ByNameReply.Ok(jackson.valueToTree(path))
}

fun ByteArray.toHex() = joinToString("") { "%02x".format(it) }

val check = Authenticator { credentials, _ ->
    credentials.takeIf { all -> all.all { it.secret == "right" } }?.map { listOf(it.scheme, it.user, it.scopes) }
}

/** Each method answers with its first argument, or with its name if it has only the call. */
inline fun <reified T> echo() = Proxy.newProxyInstance(T::class.java.classLoader, arrayOf(T::class.java)) { _, method, given ->
    val answer = if (given.size > 1) given[0] else method.name
    method.returnType.declaredClasses.single().constructors.single().newInstance(jackson.valueToTree(answer))
} as T

val styles = StylesController(echo())
val odd = OddController(echo())
val controllers = mapOf(
    "pets" to PetsController(Pets(), check),
    "styles" to styles,
    "odd" to odd,
    "dispatcher" to Dispatcher(ofOdd = odd, ofStyles = styles),
    "manual" to ManualController(manual.Pets(manual.Store()), manual.authenticator(manual.Users())),
)

fun verdict(model: String, json: String): Any = try {
    val type = runCatching { Class.forName(model) }.getOrNull()
    val alias = { Class.forName("${model}Kt").getMethod("getReaderOf${model.substringAfterLast('.')}").invoke(null) }
    val read = { if (type != null) jackson.readValue(json, type) else (alias() as Reader<*>).read(jackson.readTree(json)) }
    if (json == "null" || read() == read()) listOf(read()) else "unequal"
} catch (error: Exception) {
    if (isMismatch(error) || error is Mismatch) "refused" else error.toString()
}

fun main() {
    maxBodyBytes = 10_000
    serving { port ->
        println(port)
        for (line in generateSequence(::readlnOrNull)) {
            println(jackson.writeValueAsString(verdict(line.substringBefore(' '), line.substringAfter(' '))))
        }
    }
}
