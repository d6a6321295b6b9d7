CFLAGS = -O2 -fopenmp

count: count.c libwords.a
	$(CC) $(CFLAGS) -o $@ $^

libwords.a: words.o
	$(AR) rcs $@ $^
