#include "protocol/message.h"

#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "kernel/unixsock.h"
#include "protocol/unframed.h"
#include "json/document.h"

struct packet {
	struct frame_header header;
	char body[FRAME_MAX_BODY];
};

int message_send(struct channel channel, enum message_type type, int32_t value, int passed_fd,
		 struct error *err)
{
	struct frame_header header = frame_header(type, value, 0);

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
	packet.header = frame_header(type, value, size);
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
	struct packet packet = { frame_header(type, 0, size) };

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
	message_send_body(channel, MESSAGE_FAILED, frame_failure_value(failure), failure->text,
			  strlen(failure->text), &(struct error){ 0 });
}

static int unpack(const struct packet *packet, size_t got, struct message *message,
		  struct error *err)
{
	const struct frame_header *header = &packet->header;

	TRY(frame_check(got < sizeof *header ? &(struct frame_header){ 0 } : header, err));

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
	return message->type == MESSAGE_FAILED ? frame_to_error(header, message->body, err) : 0;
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

	TRY(message_body(arena, message, &body, err));
	return document_decode(arena, "a message", &body, schema, object, err);
}

void message_close(struct message *message)
{
	fd_drop(&message->fd);
}
