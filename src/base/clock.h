/* Clocks, deadlines and retry delays.  A deadline is a time of clock_now_ms(), or 0 for none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CLOCK_STAMP_SIZE = 40 };

/* Returns CLOCK_MONOTONIC in milliseconds. */
int64_t clock_now_ms(void);

/* Returns CLOCK_MONOTONIC in microseconds. */
int64_t clock_now_us(void);

/* Returns the earlier of two deadlines. */
int64_t clock_sooner(int64_t a, int64_t b);

/* Converts a deadline to a timeout for poll(): 0 if it has passed, and -1 if there is none. */
int clock_timeout(int64_t deadline_ms);

/* Writes the current date and time in UTC to `stamp`, in the format of RFC 3339. */
void clock_stamp(char stamp[CLOCK_STAMP_SIZE]);

/*
 * The state of a retry loop, for conditions that the kernel gives no prompt event for.  Zero it
 * before the first backoff_wait().
 */
struct backoff {
	int64_t slept_us;
};

/*
 * Sleeps a little longer on each call, up to 20 ms, and returns true.  Once the sleeps add up to
 * `limit_ms`, returns false without sleeping.
 */
bool backoff_wait(struct backoff *backoff, int limit_ms);
