/** A manifest could not be fetched, verified or trusted. `fix` says what to do about it. */
export class ManifestError extends Error {
  override readonly name = "ManifestError";

  constructor(
    message: string,
    readonly fix = "",
  ) {
    super(message);
  }
}

/** A row or a schema that this version does not fully understand. The calls that depend on it are refused. */
export class Unreadable extends Error {}

/** A value that this runtime might judge differently from the Python one. The call is refused. */
export class Undecidable extends Error {}

export const UPGRADE = "upgrade registry-compiler-runtime to the version that built the manifest";

/** The result of `read`, or the Unreadable that it throws. */
export function attempt<T>(read: () => T): T | Unreadable {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unreadable) return error;
    throw error;
  }
}

/** Why a system call failed, such as `ENOENT`. An error's message is not used, as it may quote a secret. */
export function causeOf(error: unknown): string {
  const { code, cause, name } = error as NodeJS.ErrnoException;
  if (typeof code === "string") return code;
  return cause instanceof Error ? causeOf(cause) : name;
}
