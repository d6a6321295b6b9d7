/* A sandbox that waits in a pool: its run begins with its request, and ends with its command. */
#include <signal.h>

#include "base/cleanup.h"
#include "kernel/unixsock.h"
#include "monitor/watch.h"

void parking_begin(struct watch *w, const struct source *source)
{
	w->deadline_ms = w->cpu_check_ms = w->disk_check_ms = 0;
	ARRAY_EACH(stream, w->m->streams) {
		forwarder_drain(stream, FORWARDER_DRAIN_READS);
		stream->total = 0;
	}
	unixsock_send(source->fd, &(struct notice){ NOTICE_PARKED }, sizeof(struct notice), -1,
		      &(struct error){ 0 });
}

void parking_end(struct watch *w, struct source *source, const struct notice *notice)
{
	w->asker_fd = fd_take(&source->fd);
	w->m->timeout_ms = notice->timeout_ms;
	w->parked_cpu_us = notice->parked_cpu_us;
	watch_start_clock(w, notice->resumed_us);
}

/* Ahead of init's end, which waits for the kernel to take its namespaces apart. */
void parking_answer(struct watch *w)
{
	AUTO_FD int fd = fd_take(&w->asker_fd);

	if (w->status < 0)
		w->status = SIGKILL; /* nothing else ends a sandbox's pid 1 without a word */
	verdict_measure(w);
	ARRAY_EACH(stream, w->m->streams)
		forwarder_drain(stream, FORWARDER_DRAIN_READS);
	verdict_decide(w);
	if (w->m->gateway_fd >= 0)
		traffic_finish(&w->result->traffic, w->m->gateway_fd);
	fd_drop(&w->m->gateway_fd);
	unixsock_send(fd, w->result, sizeof *w->result, -1, &(struct error){ 0 });
}
