// The program's server and mapper, with Jetty, Spring 4 and Jackson 2.
package program

import com.fasterxml.jackson.databind.ObjectMapper
import com.fasterxml.jackson.databind.PropertyNamingStrategies
import com.fasterxml.jackson.databind.exc.MismatchedInputException
import javax.servlet.MultipartConfigElement
import org.eclipse.jetty.server.Server
import org.eclipse.jetty.server.ServerConnector
import org.eclipse.jetty.servlet.ServletContextHandler
import org.eclipse.jetty.servlet.ServletHolder
import org.springframework.beans.factory.support.RootBeanDefinition
import org.springframework.web.context.support.GenericWebApplicationContext
import org.springframework.web.servlet.DispatcherServlet
import org.springframework.web.servlet.mvc.method.annotation.ExceptionHandlerExceptionResolver
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping

// The models must not heed an application's naming strategy.
val jackson: ObjectMapper = ObjectMapper().setPropertyNamingStrategy(PropertyNamingStrategies.UPPER_CAMEL_CASE)

fun isMismatch(error: Exception) = error is MismatchedInputException

fun serving(use: (Int) -> Unit) {
    val context = GenericWebApplicationContext()
    controllers.forEach(context.beanFactory::registerSingleton)
    // Spring 4 would otherwise take %2F for a slash.
    val mapping = RootBeanDefinition(RequestMappingHandlerMapping::class.java)
    mapping.propertyValues.add("urlDecode", false).add("alwaysUseFullPath", true)
    context.registerBeanDefinition("mapping", mapping)
    context.registerBeanDefinition("adapter", RootBeanDefinition(RequestMappingHandlerAdapter::class.java))
    context.registerBeanDefinition("resolver", RootBeanDefinition(ExceptionHandlerExceptionResolver::class.java))
    val holder = ServletHolder(DispatcherServlet(context)).apply { initOrder = 0 }
    holder.registration.setMultipartConfig(MultipartConfigElement("", 100_000, 100_000, 100_000))
    val server = Server(java.net.InetSocketAddress("127.0.0.1", 0))
    server.handler = ServletContextHandler().apply { contextPath = "/v1" }.apply { addServlet(holder, "/") }
    server.start()
    use((server.connectors[0] as ServerConnector).localPort)
    server.stop()
}
