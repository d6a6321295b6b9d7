#include "protocol/frame.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"

enum { KIND_SHIFT = 16 };

struct frame_header frame_header(enum message_type type, int32_t value, size_t size)
{
	return (struct frame_header){ FRAME_MAGIC, PROTOCOL_VERSION, type, value, (uint32_t)size };
}

int frame_check(const struct frame_header *header, struct error *err)
{
	if (memcmp(header->magic, FRAME_MAGIC, sizeof header->magic) != 0)
		return error_set(err, EPROTO, "a message is not in this sbx-runtime's protocol");
	if (header->version > PROTOCOL_VERSION)
		return error_set(err, EPROTONOSUPPORT,
				 "a message has protocol version %u, and its receiver knows only "
				 "version %d; restart what was running before the upgrade",
				 header->version, PROTOCOL_VERSION);
	return 0;
}

int32_t frame_failure_value(const struct error *failure)
{
	return (int32_t)failure->kind << KIND_SHIFT | failure->code;
}

int frame_to_error(const struct frame_header *header, const char *body, struct error *err)
{
	error_set(err, (uint16_t)header->value ?: EPROTO, "%.*s", (int)header->size, body);
	err->kind = (uint32_t)header->value >> KIND_SHIFT;
	return -err->code;
}

int frame_write(int fd, enum message_type type, int32_t value, const void *body, size_t size,
		struct error *err)
{
	struct frame_header header = frame_header(type, value, size);
	struct iovec parts[] = { { &header, sizeof header }, { (void *)body, size } };
	ssize_t put = TEMP_FAILURE_RETRY(writev(fd, parts, 2));

	for (int i = 0; i < 2 && put >= 0; i++) {
		size_t done = (size_t)put < parts[i].iov_len ? (size_t)put : parts[i].iov_len;

		put -= (ssize_t)done;
		if (done < parts[i].iov_len && file_write_all(fd, (char *)parts[i].iov_base + done,
							      parts[i].iov_len - done) < 0)
			put = -1;
	}
	return put < 0 ? error_sys(err, "send a message") : 0;
}

void frame_write_error(int fd, const struct error *failure)
{
	frame_write(fd, MESSAGE_FAILED, frame_failure_value(failure), failure->text,
		    strlen(failure->text), &(struct error){ 0 });
}

int frame_check_for_stream(const struct frame_header *header, struct error *err)
{
	uint32_t most = header->type == MESSAGE_DATA   ? FRAME_MAX_DATA :
			header->type == MESSAGE_FAILED ? FRAME_MAX_BODY :
							 FRAME_MAX_JSON;

	TRY(frame_check(header, err));
	if (header->size > most)
		return error_set(err, EMSGSIZE,
				 "a message of type %u has %u bytes, and may have %u", header->type,
				 header->size, most);
	return 0;
}

int frame_read_bytes(int fd, void *data, size_t size, struct error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));

		if (got == 0 || (got < 0 && errno == ECONNRESET))
			return error_set(err, ECONNRESET,
					 "the other side has closed the connection");
		if (got < 0)
			return error_sys(err, "receive a message");
		done += (size_t)got;
	}
	return 0;
}

int frame_read_header(int fd, struct frame_header *header, struct error *err)
{
	char text[FRAME_MAX_BODY];

	TRY(frame_read_bytes(fd, header, sizeof *header, err));
	TRY(frame_check_for_stream(header, err));
	if (header->type != MESSAGE_FAILED)
		return 0;
	TRY(frame_read_bytes(fd, text, header->size, err));
	return frame_to_error(header, text, err);
}
