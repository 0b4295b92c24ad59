import "vitest";

declare module "vitest" {
  interface ProvidedContext {
    searchUrl: string;
    kafkaBrokers: string;
  }
}
