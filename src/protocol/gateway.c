#include "protocol/gateway.h"

#include "kernel/unixsock.h"

int gateway_send_ready(int fd, const struct error *failure, struct error *err)
{
	return unixsock_send(fd, failure ?: &(struct error){ 0 }, sizeof *failure, -1, err);
}

int gateway_send_event(int fd, const struct egress_event *event, struct error *err)
{
	return unixsock_send(fd, event, sizeof *event, -1, err);
}
