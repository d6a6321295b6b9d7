#include "protocol/message.h"

#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "kernel/unixsock.h"
#include "protocol/unframed.h"

enum { KIND_SHIFT = 16 };

struct packet {
	struct frame_header header;
	char body[FRAME_MAX_BODY];
};

static struct frame_header header_of(enum message_type type, int32_t value, size_t size)
{
	return (struct frame_header){ FRAME_MAGIC, PROTOCOL_VERSION, type, value, (uint32_t)size };
}

int message_send(struct channel channel, enum message_type type, int32_t value, int passed_fd,
		 struct error *err)
{
	struct frame_header header = header_of(type, value, 0);

	if (channel.unframed)
		return unframed_send(channel.fd, type, passed_fd, err);
	return unixsock_send(channel.fd, &header, sizeof header, passed_fd, err);
}

int message_send_body(struct channel channel, enum message_type type, int32_t value,
		      const void *body, size_t size, struct error *err)
{
	struct packet packet;

	if (size > UINT32_MAX)
		return error_set(err, EMSGSIZE, "a message is larger than 4GiB");
	packet.header = header_of(type, value, size);
	if (size <= FRAME_MAX_BODY) {
		memcpy(packet.body, body, size);
		return unixsock_send(channel.fd, &packet, sizeof packet.header + size,
				     -1 /* no fd */, err);
	}

	AUTO_FD int body_fd = memfd_create("message", MFD_CLOEXEC);
	if (body_fd < 0 || file_write_all(body_fd, body, size) < 0 ||
	    lseek(body_fd, 0, SEEK_SET) < 0)
		return error_sys(err, "write a message's body");
	return unixsock_send(channel.fd, &packet, sizeof packet.header, body_fd, err);
}

int message_send_with(struct channel channel, enum message_type type, const void *body, size_t size,
		      int passed_fd, struct error *err)
{
	struct packet packet = { header_of(type, 0, size) };

	memcpy(packet.body, body, size);
	return unixsock_send(channel.fd, &packet, sizeof packet.header + size, passed_fd, err);
}

int message_send_object(struct channel channel, enum message_type type, const struct schema *schema,
			const void *object, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = schema_to_text(&arena, schema, object, JSON_COMPACT);

	return message_send_body(channel, type, 0, text, strlen(text), err);
}

void message_send_error(struct channel channel, const struct error *failure)
{
	message_send_body(channel, MESSAGE_FAILED,
			  (int32_t)failure->kind << KIND_SHIFT | failure->code, failure->text,
			  strlen(failure->text), &(struct error){ 0 });
}

static int unpack(const struct packet *packet, size_t got, struct message *message,
		  struct error *err)
{
	const struct frame_header *header = &packet->header;

	if (got < sizeof *header || memcmp(header->magic, FRAME_MAGIC, sizeof header->magic) != 0)
		return error_set(err, EPROTO, "a message is not in this sbx-runtime's protocol");
	if (header->version > PROTOCOL_VERSION)
		return error_set(err, EPROTONOSUPPORT,
				 "a message has protocol version %u, and its receiver knows only "
				 "version %d; restart what was running before the upgrade",
				 header->version, PROTOCOL_VERSION);

	bool in_file = header->size > FRAME_MAX_BODY;
	bool wrong_size = got - sizeof *header != (in_file ? 0 : header->size);
	/* A large body needs its memfd, and an error's text is never that large. */
	bool wrong_file = in_file && (message->fd < 0 || header->type == MESSAGE_FAILED);
	if (header->type == MESSAGE_END || wrong_size || wrong_file)
		return error_set(err, EPROTO, "a message of type %u is damaged", header->type);

	message->type = header->type;
	message->value = header->value;
	message->size = header->size;
	memcpy(message->body, packet->body, got - sizeof *header);
	if (message->type != MESSAGE_FAILED)
		return 0;
	error_set(err, (uint16_t)message->value, "%.*s", (int)message->size, message->body);
	err->kind = (uint32_t)message->value >> KIND_SHIFT;
	return -err->code;
}

int message_receive(struct channel channel, struct message *message, struct error *err)
{
	struct packet packet;

	message_close(message);
	message->type = MESSAGE_END;
	message->size = 0;

	ssize_t got = unixsock_receive(channel.fd, &packet, sizeof packet, &message->fd, err);
	message->value = got == -ECONNRESET; /* the value of MESSAGE_END: see frame.h */
	if (got <= 0)
		return got == -ECONNRESET ? 0 : (int)got;
	if (channel.unframed)
		return unframed_unpack(&packet, (size_t)got, message, err);
	return unpack(&packet, (size_t)got, message, err);
}

int message_expect(struct channel channel, enum message_type type, struct message *message,
		   struct error *err)
{
	TRY(message_receive(channel, message, err));
	if (message->type == MESSAGE_END)
		return error_set(err, EPIPE, "the process at the other end has gone");
	if (message->type != type)
		return error_set(err, EPROTO, "a message has type %u, where %u was expected",
				 message->type, type);
	return 0;
}

int message_body(struct arena *arena, const struct message *message, struct file_text *body,
		 struct error *err)
{
	if (message->size > FRAME_MAX_BODY)
		return file_read_fd(arena, message->fd, "a message's body", message->size, body,
				    err);

	char *copy = arena_alloc(arena, 1, message->size + 1);
	*body = (struct file_text){ memcpy(copy, message->body, message->size), message->size };
	return 0;
}

int message_object(struct arena *arena, const struct message *message, const struct schema *schema,
		   void *object, struct error *err)
{
	struct file_text body = { 0 };
	struct json_error fault;

	TRY(message_body(arena, message, &body, err));
	struct json_document doc = { "a message", body.data, body.size, .raw_strings = true };
	struct schema_decoder decoder = { arena, &doc };
	if (json_parse(arena, &doc, &fault) < 0 ||
	    schema_decode(&decoder, doc.root, schema, object, &fault) < 0)
		return error_set(err, EPROTO, "%s", fault.text);
	return 0;
}

void message_close(struct message *message)
{
	fd_drop(&message->fd);
}
