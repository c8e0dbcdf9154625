// Definitions for the tests that are drivers themselves.
import { task } from 'mobula';

export const idle = task(function idle() {});
