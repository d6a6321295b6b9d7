#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CLOCK_STAMP_SIZE = 40 };

/* The monotonic clock. */
int64_t clock_now_ms(void);
int64_t clock_now_us(void);

/* The earlier of two deadlines, where 0 is none. */
int64_t clock_sooner(int64_t a, int64_t b);

/* What is left until `deadline_ms`, as poll() wants it.  A deadline of 0 never comes. */
int clock_timeout(int64_t deadline_ms);

/* The time of day in RFC 3339, UTC. */
void clock_stamp(char stamp[CLOCK_STAMP_SIZE]);

/* For waits that the kernel gives no prompt event for.  Zero it to start. */
struct backoff {
	int64_t slept_us;
};

/* Sleeps a little longer each time.  Returns false instead once `limit_ms` have been slept. */
bool backoff_wait(struct backoff *backoff, int limit_ms);
