openapi: 3.1.0
info:
  title: Shop
  description: A small tea shop.
  version: "1"
servers:
  - url: http://127.0.0.1:8642
paths:
  /products:
    get:
      operationId: listProducts
      summary: List every product, with its price and stock.
      tags: [products]
      responses:
        "200":
          description: The products.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Product"}
  /products/{productId}:
    get:
      operationId: getProduct
      summary: Get one product's price and stock.
      tags: [products]
      parameters:
        - name: productId
          in: path
          required: true
          description: One lower-case word, such as sencha.
          schema: {type: string}
      responses:
        "200":
          description: The product.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Product"}
        "404": {$ref: "#/components/responses/NotFound"}
  /orders:
    post:
      operationId: createOrder
      summary: Place an order.
      tags: [orders]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewOrder"}
      responses:
        "201":
          description: The order was placed.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "400":
          description: The order is not valid.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Problem"}
        "409":
          description: Too few of a product are left.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Shortage"}
  /orders/{orderId}:
    get:
      operationId: getOrder
      summary: Get an order by its number.
      tags: [orders]
      parameters:
        - name: orderId
          in: path
          required: true
          schema: {type: integer}
      responses:
        "200":
          description: The order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "404": {$ref: "#/components/responses/NotFound"}
components:
  responses:
    NotFound:
      description: There is no such thing.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Euros:
      type: string
      pattern: '^[0-9]+\.[0-9]{2}$'
    Country:
      type: string
      enum: [NL, BE, DE]
    Product:
      type: object
      required: [id, name, price, grams, stock]
      properties:
        id: {type: string}
        name: {type: string}
        price: {$ref: "#/components/schemas/Euros"}
        grams: {type: integer}
        stock: {type: integer, minimum: 0, description: How many are left.}
    NewOrder:
      type: object
      required: [items, country]
      properties:
        items:
          description: A product's id for each unit.
          type: array
          minItems: 1
          items: {type: string}
        country: {$ref: "#/components/schemas/Country"}
        code: {type: string, description: A discount code.}
    Order:
      type: object
      required: [id, items, country, total]
      properties:
        id: {type: integer}
        items:
          type: array
          items: {type: string}
        country: {$ref: "#/components/schemas/Country"}
        total: {$ref: "#/components/schemas/Euros"}
    Problem:
      type: object
      required: [detail]
      properties:
        detail: {type: string}
    Shortage:
      type: object
      required: [product, left]
      properties:
        product: {type: string}
        left: {type: integer}
