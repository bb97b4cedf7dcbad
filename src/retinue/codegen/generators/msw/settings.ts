export interface MockSettings {
  /** Where the API is. One that has no origin, such as `/v1`, matches at any origin. */
  baseUrl?: string | undefined;
}

const documentUrl: string = "DOCUMENT_URL";
let settings: MockSettings = {};

/** Applies to all handlers, also to those that are already made. */
export function configureMocks(given: MockSettings): void {
  settings = given;
}

/** Yours, or else the operation's own, or else the document's. */
export function mockedUrl(own?: string): string {
  return settings.baseUrl ?? own ?? documentUrl;
}
