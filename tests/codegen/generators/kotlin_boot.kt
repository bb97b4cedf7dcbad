// The program's server and mapper, with Spring Boot 4 and Jackson 3.
package program

import org.springframework.boot.SpringApplication
import org.springframework.boot.autoconfigure.EnableAutoConfiguration
import org.springframework.boot.tomcat.TomcatConnectorCustomizer
import org.springframework.context.ApplicationContextInitializer
import org.springframework.context.ConfigurableApplicationContext
import org.springframework.context.annotation.Bean
import tools.jackson.databind.ObjectMapper
import tools.jackson.databind.exc.MismatchedInputException

lateinit var jackson: ObjectMapper

fun isMismatch(error: Exception) = error is MismatchedInputException

@EnableAutoConfiguration
class Application {
    @Bean
    fun slashes() = TomcatConnectorCustomizer { it.encodedSolidusHandling = "passthrough" }
}

fun serving(use: (Int) -> Unit) {
    val application = SpringApplication(Application::class.java)
    application.addInitializers(
        ApplicationContextInitializer<ConfigurableApplicationContext> {
            controllers.forEach(it.beanFactory::registerSingleton)
        },
    )
    application.run(
        "--server.address=127.0.0.1",
        "--server.port=0",
        "--server.tomcat.relaxed-query-chars=[,]",
        "--server.servlet.context-path=/v1",
        "--spring.main.banner-mode=off",
        "--spring.servlet.multipart.resolve-lazily=true",
        // The models must not heed an application's naming strategy.
        "--spring.jackson.property-naming-strategy=UPPER_CAMEL_CASE",
    ).use {
        jackson = it.getBean(ObjectMapper::class.java)
        use(it.environment.getRequiredProperty("local.server.port").toInt())
    }
}
