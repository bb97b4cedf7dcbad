// Serves the generated controller. It prints its port, and then what each call of the service got.
package program

import java.lang.reflect.Proxy
import table.server.*

val service = Proxy.newProxyInstance(Call::class.java.classLoader, arrayOf(AllService::class.java)) { _, method, given ->
    val reply = method.returnType.declaredClasses.single()
    println(jackson.writeValueAsString(listOf(method.name, given.dropLast(1))))
    reply.constructors.singleOrNull()?.newInstance(given[0]) ?: reply.getField("INSTANCE").get(null)
} as AllService

val all = AllController(service)
val controllers = mapOf("all" to all, "dispatcher" to Dispatcher(all))

fun main() = serving { port ->
    println(port)
    readlnOrNull()
}
