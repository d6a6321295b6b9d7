/*
 * https serve | down|up|request|connect|event HOST: an HTTPS server, and the loads of
 * https_loads.py.
 *
 * The server uses server.pem in its working directory.  A load prints one figure: MB/s for `down`
 * and `up`, and otherwise the median time in milliseconds.  Each request has $KEY as its token.
 */
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define FIRST_EVENT "d\r\ndata: first\n\n\r\n"
#define LAST_CHUNK "0\r\n\r\n"

enum { BULK_BYTES = 256 << 20, PIECE_BYTES = 64 << 10, SAMPLES = 101, EVENT_SAMPLES = 5 };
enum { EVENT_PAUSE_US = 50000 };

static SSL_CTX *context;
static unsigned char noise[PIECE_BYTES];

static double now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static SSL *wrap(int fd)
{
	SSL *tls = SSL_new(context);

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	SSL_set_fd(tls, fd);
	return tls;
}

static void hang_up(SSL *tls)
{
	close(SSL_get_fd(tls));
	SSL_free(tls);
}

static void send_text(SSL *tls, const char *text)
{
	SSL_write(tls, text, (int)strlen(text));
}

static void send_bulk(SSL *tls)
{
	for (size_t sent = 0; sent < BULK_BYTES; sent += sizeof noise)
		SSL_write(tls, noise, sizeof noise);
}

/* Reads at least BULK_BYTES, which may include some framing. */
static void receive_bulk(SSL *tls)
{
	char piece[PIECE_BYTES];

	for (size_t left = BULK_BYTES, got; left; left -= got)
		if (!SSL_read_ex(tls, piece, MIN(left, sizeof piece), &got))
			errx(1, "the body was cut off");
}

/* Reads a short message into `text` until that holds `end`.  Returns false at the end of input. */
static bool receive_until(SSL *tls, const char *end, char text[static 1024])
{
	size_t size = 0;

	for (*text = '\0'; !strstr(text, end); text[size] = '\0') {
		size_t got;

		if (!SSL_read_ex(tls, text + size, 1023 - size, &got) || !got)
			return false;
		size += got;
	}
	return true;
}

static void *serve_connection(void *tls)
{
	char head[1024];

	while (SSL_accept(tls) == 1 && receive_until(tls, "\r\n\r\n", head)) {
		if (strstr(head, " /down ")) {
			snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n",
				 BULK_BYTES);
			send_text(tls, head);
			send_bulk(tls);
		} else if (strstr(head, " /event ")) {
			send_text(tls, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
				       "Transfer-Encoding: chunked\r\n\r\n" FIRST_EVENT);
			usleep(EVENT_PAUSE_US);
			send_text(tls, LAST_CHUNK);
		} else {
			if (strstr(head, " /up "))
				receive_bulk(tls);
			send_text(tls, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone");
		}
	}
	hang_up(tls);
	return NULL;
}

static void serve(void)
{
	struct sockaddr_in address = { AF_INET, htons(443) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (!SSL_CTX_use_certificate_chain_file(context, "server.pem") ||
	    !SSL_CTX_use_PrivateKey_file(context, "server.pem", SSL_FILETYPE_PEM) ||
	    bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 64) < 0)
		err(1, "start the server");
	puts("ready");
	fflush(stdout);
	for (pthread_t thread;;)
		if (pthread_create(&thread, NULL, serve_connection, wrap(accept(fd, NULL, NULL))) ==
		    0)
			pthread_detach(thread);
}

static SSL *dial(const char *host)
{
	static struct addrinfo *found;
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if ((!found &&
	     getaddrinfo(host, "443", &(struct addrinfo){ .ai_family = AF_INET }, &found)) ||
	    connect(fd, found->ai_addr, found->ai_addrlen) < 0)
		err(1, "connect to %s", host);

	SSL *tls = wrap(fd);
	if (!SSL_set_tlsext_host_name(tls, host) || !SSL_set1_host(tls, host) ||
	    SSL_connect(tls) != 1)
		errx(1, "the handshake with %s failed", host);
	return tls;
}

static void expect(SSL *tls, const char *end)
{
	char text[1024];

	if (!receive_until(tls, end, text))
		errx(1, "a wrong answer: %s", text);
}

/* Makes one request of the kind `load`, and returns when its figure has been reached. */
static void request(SSL *tls, const char *load, const char *host)
{
	bool up = strcmp(load, "up") == 0;
	char head[1024];

	snprintf(
		head, sizeof head,
		"%s /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n",
		up ? "PUT" : "GET", load, host, getenv("KEY") ?: "", up ? BULK_BYTES : 0);
	send_text(tls, head);
	if (up)
		send_bulk(tls);
	if (strcmp(load, "down") == 0)
		receive_bulk(tls);
	else
		expect(tls, strcmp(load, "event") == 0 ? "first\n\n" : "done");
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double measure(const char *load, const char *host)
{
	bool bulk = strcmp(load, "down") == 0 || strcmp(load, "up") == 0;
	bool event = strcmp(load, "event") == 0, connects = strcmp(load, "connect") == 0;
	size_t count = bulk ? 1 : event ? EVENT_SAMPLES : SAMPLES;
	double times[SAMPLES];
	SSL *tls = dial(host);

	for (size_t i = 0; i < count; i++) {
		if (event || connects)
			hang_up(tls);
		if (event)
			tls = dial(host);

		double start = now_ms();
		if (connects)
			tls = dial(host);
		request(tls, load, host);
		times[i] = now_ms() - start;
	}
	qsort(times, count, sizeof *times, compare);
	return bulk ? BULK_BYTES / 1e3 / times[0] : times[count / 2];
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	RAND_bytes(noise, sizeof noise);
	context = SSL_CTX_new(TLS_method());
	if (argc < 3)
		serve();
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_load_verify_file(context, getenv("SSL_CERT_FILE"));
	printf("%f\n", measure(argv[1], argv[2]));
	return 0;
}
