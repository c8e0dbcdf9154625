// The one assertion of the type tests.
export type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `typeOf(value).is<T>()` compiles only if the type is exactly that, so `any` passes for nothing else. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...mismatch: Same<Actual, Expected> extends true ? [] : [{ actual: Actual }]): void;
};

declare const parsed: ReturnType<typeof JSON.parse>;
// @ts-expect-error -- the assertion can fail
typeOf(parsed).is<unknown>();
