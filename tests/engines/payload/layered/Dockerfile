# An image whose later layers change the files of earlier layers in each way that a layer can.
FROM busybox:test
COPY tools /
COPY list-tree /bin/
WORKDIR /data
RUN mkdir -p deleted-directory/below replaced was-directory/below && \
	for file in changed deleted deleted-directory/below/file replaced/old was-file mode; do \
		echo first >$file; \
	done
RUN rm -r deleted deleted-directory replaced was-directory was-file && \
	mkdir replaced was-file && echo new >replaced/new && echo file >was-directory && \
	echo second >changed && chmod 600 mode
RUN echo linked >linked && chown 1234:5678 linked && chmod 640 linked && \
	ln linked linked-too && ln linked replaced/linked && \
	ln -s ../missing symbolic && chown -h 1000:1000 symbolic && mkfifo fifo && \
	mkdir shared && chown 1000:5678 shared && chmod 2770 shared && \
	echo long >shared/$(printf %0200d 0)
RUN echo set-uid >set-uid && chown 1000:1000 set-uid && chmod 4755 set-uid && \
	echo capable >capable && chmod 755 capable && setcap cap_net_raw=ep capable
