#include "cmd/sbx-broker/base64.h"

#include <openssl/evp.h>

void base64_encode(struct http_text bytes, struct buffer *out)
{
	unsigned char *room = (unsigned char *)buffer_room(out, EVP_ENCODE_LENGTH(bytes.size));

	out->size +=
		(size_t)EVP_EncodeBlock(room, (const unsigned char *)bytes.data, (int)bytes.size);
}

bool base64_decode(struct http_text text, struct buffer *out)
{
	unsigned char *room = (unsigned char *)buffer_room(out, EVP_DECODE_LENGTH(text.size));
	int size = EVP_DecodeBlock(room, (const unsigned char *)text.data, (int)text.size);

	if (size <= 0)
		return false;
	/* EVP_DecodeBlock() counts a byte for each character of padding. */
	out->size += (size_t)size - (text.data[text.size - 1] == '=') -
		     (text.data[text.size - 2] == '=');
	return true;
}
