package lxd

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
)

// errUnreadable means that only the server can unpack a file.
var errUnreadable = errors.New("this host cannot unpack the file")

// unpackers names the program for each kind of compression, by a file's first bytes. The servers use the same ones.
var unpackers = map[string]string{"BZh": "bzip2", "\xfd7zXZ": "xz", "\x5d\x00\x00": "lzma", "\x28\xb5\x2f\xfd": "zstd", "\x04\x22\x4d\x18": "lz4"}

// unpack hands the tarball in a file to read, which need not read all of it. Damage shows as an error of the stream.
func unpack(ctx context.Context, file io.Reader, read func(tarball io.Reader) error) error {
	packed := bufio.NewReader(readerFunc(func(buffer []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return file.Read(buffer)
	}))
	const tarMagicAt = 257
	head, _ := packed.Peek(tarMagicAt + len("ustar")) // a short file matches less
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		tarball, err := gzip.NewReader(packed)
		if err != nil {
			return err
		}
		return read(tarball)
	} else if len(head) > tarMagicAt && string(head[tarMagicAt:]) == "ustar" {
		return read(packed)
	}
	for magic, program := range unpackers {
		if strings.HasPrefix(string(head), magic) {
			return unpackWith(ctx, program, packed, read)
		}
	}
	return errUnreadable
}

func unpackWith(ctx context.Context, program string, packed io.Reader, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tarball, output := io.Pipe()
	unpacker := exec.CommandContext(ctx, program, "-d")
	unpacker.Stdin, unpacker.Stdout = packed, output
	if unpacker.Start() != nil {
		return errUnreadable
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		output.CloseWithError(unpacker.Wait())
	}()
	err := read(tarball)
	cancel()
	_ = tarball.Close()
	<-ended
	return err
}
