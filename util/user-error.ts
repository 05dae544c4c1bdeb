/** A problem with the input or the environment, not a bug. Its message is shown without a stack trace. */
export class UserError extends Error {
  override readonly name = "UserError";
}
