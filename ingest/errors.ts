/** A failure that the user can mend. Its message is the one line that they see. */
export class UserError extends Error {}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const codeOf = (error: unknown): string | undefined => (error as { code?: string } | undefined)?.code;
