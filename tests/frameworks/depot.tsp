import "@typespec/http";
import "@typespec/openapi3";

using Http;
using OpenAPI;

@service(#{ title: "Depot" })
@useAuth(BearerAuth)
namespace Depot;

enum Status { held, sent }

union Carrier { string, "post", "courier" }

@oneOf
union Weight { int32, float64, null }

@oneOf
union Shelf { string, boolean, null }

model Person { name: string; }

@discriminator("kind")
model Packing { kind: string; }

model Crate extends Packing { kind: "crate"; slats: int32; }

model Letter extends Packing { kind: "letter"; stamped?: boolean; }

@discriminated
union Event { scan: Person, loss: Crate }

model Parcel {
  @visibility(Lifecycle.Read) id: int64;
  sender: Person | null;
  status: Status | null;
  carrier?: Carrier | null;
  weight?: Weight;
  shelf?: Shelf;
  packing?: Packing;
  events?: Event[];
  price?: decimal;
  @encode(string) serial?: int64;
  due?: plainDate | null;
  @encode("unixTimestamp", int32) scanned?: utcDateTime;
  extra?: Record<unknown>;
  position?: [float64, float64];
}

@friendlyName("{name}Page", T)
model Page<T> { items: T[]; next?: url; }

@error
model Problem { @statusCode status: 404; detail: string; }

@route("/parcels")
@tag("parcels")
interface Parcels {
  @get search(@query status?: Status[], @query(#{ explode: true }) sender?: Person): Page<Parcel>;
  @post add(@body parcel: Parcel): Parcel;
  @get find(@path id: int64): Parcel | Problem;
  @patch change(@path id: int64, @body parcel: MergePatchUpdate<Person>): void;

  @route("labels")
  @post
  upload(
    @header contentType: "multipart/form-data",
    @multipartBody body: { file: HttpPart<File>; note: HttpPart<string>; },
  ): string[];
}
