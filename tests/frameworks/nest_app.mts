// A depot's API in NestJS. It prints its address, and serves its document at /openapi.json.
import "reflect-metadata";
import {
  Body, Controller, Get, Headers, Module, NotFoundException, Param, Post, Query, UnauthorizedException, UploadedFile,
  UseInterceptors,
} from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { FileInterceptor, type NestExpressApplication } from "@nestjs/platform-express";
import {
  ApiBearerAuth, ApiBody, ApiConsumes, ApiCreatedResponse, ApiExtraModels, ApiNotFoundResponse, ApiOkResponse,
  ApiProperty, ApiPropertyOptional, ApiQuery, DocumentBuilder, getSchemaPath, SwaggerModule,
} from "@nestjs/swagger";

enum Status { Held = "held", Sent = "sent" }
enum Priority { Low = 1, High = 2 }

class Person {
  @ApiProperty() name: string;
}

class Crate {
  @ApiPropertyOptional() slats?: number;
}

class Letter {
  @ApiPropertyOptional() stamped?: boolean;
}

@ApiExtraModels(Crate, Letter)
class Parcel {
  @ApiProperty({ type: Person, nullable: true }) sender: Person | null;
  @ApiProperty({ enum: Status, enumName: "Status", nullable: true }) status: Status | null;
  @ApiProperty({ enum: Priority }) priority: Priority;
  @ApiProperty({ enum: Status, isArray: true }) history: Status[];
  @ApiProperty({ oneOf: [{ $ref: getSchemaPath(Crate) }, { $ref: getSchemaPath(Letter) }] }) packing: Crate | Letter;
  @ApiProperty({ oneOf: [{ type: "string" }, { type: "number" }], nullable: true }) shelf: string | number | null;
  @ApiProperty({ pattern: String(/^\d+\.\d\d$/) }) price: string;
  @ApiProperty() due: Date;
  // Reflection sees only `Object` in these two.
  @ApiProperty({ nullable: true }) note: string | null;
  @ApiPropertyOptional() extra?: unknown;
}

class Page {
  @ApiProperty() total: number;
}

class Search {
  @ApiProperty({ enum: Status, isArray: true }) status: Status[];
  @ApiPropertyOptional() limit?: number;
}

class Size {
  @ApiProperty() width: number;
  @ApiProperty() height: number;
}

class Claim {
  @ApiProperty() reason: string;
}

class Label {
  @ApiProperty({ type: "string", format: "binary" }) file: unknown;
  @ApiProperty() note: string;
}

class Problem {
  @ApiProperty() statusCode: number;
  @ApiProperty() message: string | string[];
}

const pageOf = (item: Function) => ({
  allOf: [
    { $ref: getSchemaPath(Page) },
    { properties: { items: { type: "array", items: { $ref: getSchemaPath(item) } } } },
  ],
});

@Controller("parcels")
@ApiExtraModels(Page, Size)
class ParcelsController {
  private parcels: Parcel[] = [];

  @Post()
  @ApiCreatedResponse({ type: Parcel })
  add(@Body() parcel: Parcel) {
    this.parcels.push(parcel);
    return parcel;
  }

  @Get()
  @ApiOkResponse({ schema: pageOf(Parcel) })
  search(@Query() query: Search) {
    const found = this.parcels.filter((parcel) => [query.status].flat().includes(parcel.status));
    return { items: found.slice(0, query.limit), total: found.length };
  }

  @Get("area")
  @ApiQuery({ name: "size", style: "deepObject", explode: true, schema: { $ref: getSchemaPath(Size) } })
  @ApiOkResponse({ type: Page })
  area(@Query() query: any) {
    return { total: query.size.width * query.size.height };
  }

  @Get(":key")
  @ApiOkResponse({ type: Parcel })
  @ApiNotFoundResponse({ type: Problem })
  find(@Param("key") key: string) {
    throw new NotFoundException(`No parcel ${key}`);
  }
}

@Controller("desk")
class DeskController {
  @Post("claims")
  @ApiConsumes("application/x-www-form-urlencoded")
  @ApiCreatedResponse({ type: Claim })
  claim(@Body() claim: Claim) {
    return claim;
  }

  @Post("labels")
  @UseInterceptors(FileInterceptor("file"))
  @ApiConsumes("multipart/form-data")
  @ApiBody({ type: Label })
  @ApiCreatedResponse({ type: [String] })
  upload(@UploadedFile() file: any, @Body() label: Label) {
    return [label.note, file.buffer.toString("hex")];
  }

  @Get("me")
  @ApiBearerAuth()
  @ApiOkResponse({ type: Person })
  me(@Headers() headers: any) {
    if (!headers.authorization) throw new UnauthorizedException();
    return { name: headers.authorization.replace("Bearer ", "") };
  }
}

@Module({ controllers: [ParcelsController, DeskController] })
class Depot {}

const app = await NestFactory.create<NestExpressApplication>(Depot, { logger: ["error"] });
app.set("query parser", "extended");
const document = SwaggerModule.createDocument(app, new DocumentBuilder().setTitle("Depot").addBearerAuth().build());
SwaggerModule.setup("docs", app, document, { ui: false, jsonDocumentUrl: "openapi.json" });
await app.listen(0, "127.0.0.1");
console.log(await app.getUrl());
