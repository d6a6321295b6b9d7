/* Base64, as HTTP's Basic authentication uses it. */
#pragma once

#include "cmd/sbx-broker/buffer.h"

/* Appends the encoding of `bytes`, with padding, to `out`. */
void base64_encode(struct http_text bytes, struct buffer *out);

/* Appends what `text` encodes to `out`.  Returns false if `text` is not padded base64. */
bool base64_decode(struct http_text text, struct buffer *out);
