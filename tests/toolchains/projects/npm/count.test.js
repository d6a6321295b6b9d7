import assert from "node:assert";
import test from "node:test";
import { count } from "words";

test("spaces are not words", () => assert.equal(count(" a  b "), 2));
