// The build imports these as text.
declare module "*.py" {
  const text: string;
  export default text;
}

declare module "*.properties" {
  const text: string;
  export default text;
}
