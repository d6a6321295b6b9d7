#include "base/clock.h"

#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

int64_t clock_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
	return clock_now_us() / 1000;
}

int64_t clock_sooner(int64_t a, int64_t b)
{
	return !a || (b && b < a) ? b : a;
}

int clock_timeout(int64_t deadline_ms)
{
	if (!deadline_ms)
		return -1;
	int64_t left = deadline_ms - clock_now_ms();
	return (int)MAX(0, MIN(left, INT_MAX));
}

void clock_stamp(char stamp[CLOCK_STAMP_SIZE])
{
	struct timespec now;
	struct tm parts;

	clock_gettime(CLOCK_REALTIME, &now);
	size_t used = strftime(stamp, CLOCK_STAMP_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &parts));
	snprintf(stamp + used, CLOCK_STAMP_SIZE - used, ".%09ldZ", now.tv_nsec);
}

bool backoff_wait(struct backoff *backoff, int limit_ms)
{
	if (backoff->slept_us >= (int64_t)limit_ms * 1000)
		return false;
	/* In microseconds: 0.1 ms at first, and then a quarter of the time waited so far more. */
	int64_t pause = MIN(100 + backoff->slept_us / 4, 20000);
	usleep((useconds_t)pause);
	backoff->slept_us += pause;
	return true;
}
