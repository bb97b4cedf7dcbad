export interface MockSettings {
  /** The API's address. One that has no origin, such as `/v1`, matches at any origin. */
  baseUrl?: string | undefined;
}

const documentUrl: string = "DOCUMENT_URL";
let settings: MockSettings = {};

/** Sets the settings of all handlers, including those that already exist. */
export function configureMocks(given: MockSettings): void {
  settings = given;
}

/** Returns the configured address, or else the operation's own, or else the document's. */
export function mockedUrl(own?: string): string {
  return settings.baseUrl ?? own ?? documentUrl;
}
