package volume

import (
	"cmp"
	"context"
	"crypto/md5"  //nolint:gosec // some images are published with no other sum
	"crypto/sha1" //nolint:gosec // the same
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// download is an image on a web server.
type download struct {
	from *url.URL
	// digest is nil without a checksum. The expected value is either sum, or is in the list at the URL sums.
	digest func() hash.Hash
	sum    string
	sums   *url.URL
}

func parseDownload(address, checksum string) (d *download, err error) {
	d = &download{from: webAddress(address)}
	if d.from == nil {
		return nil, errors.New("url must start with http:// or https:// and name a host; for a file on the host that runs the module, use upload")
	} else if checksum = strings.TrimSpace(checksum); checksum == "" {
		return d, nil
	}
	algorithm, value, _ := strings.Cut(checksum, ":")
	d.digest = map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[strings.ToLower(algorithm)]
	if d.digest == nil {
		return nil, errors.New("checksum must start with its algorithm, as in sha256:DIGITS or sha512:URL")
	}
	if d.sum, d.sums = strings.ToLower(strings.TrimSpace(value)), webAddress(value); d.sums == nil && !d.isSum(d.sum) {
		return nil, fmt.Errorf("checksum needs %d hexadecimal digits after %s:, or the URL of a list of sums", 2*d.digest().Size(), algorithm)
	}
	return d, nil
}

func webAddress(text string) *url.URL {
	if parsed, err := url.Parse(strings.TrimSpace(text)); err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https") {
		return parsed
	}
	return nil
}

// shown leaves out the login and the query, in which a signed URL has its credentials.
func shown(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

func (d *download) isSum(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == d.digest().Size()
}

// fetch returns the verified image in a file without a name, so that not even a killed task leaves it behind.
func (d *download) fetch(ctx context.Context, patience time.Duration) (*os.File, error) {
	wanted, err := d.wantedSum(ctx, patience)
	if err != nil {
		return nil, err
	}
	// The default is /var/tmp, because /tmp is often in memory.
	file, err := os.CreateTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "brisk-virt-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room for the image", err)
	}
	var digest hash.Hash
	into := io.Writer(file)
	if d.digest != nil {
		digest = d.digest()
		into = io.MultiWriter(file, digest)
	}
	if err = os.Remove(file.Name()); err == nil {
		err = get(ctx, d.from, patience, into, digest != nil)
	}
	if err == nil && digest != nil && hex.EncodeToString(digest.Sum(nil)) != wanted {
		err = fmt.Errorf("%s has the checksum %x, and not %s; check both, since the image may have been replaced", shown(d.from), digest.Sum(nil), wanted)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (d *download) wantedSum(ctx context.Context, patience time.Duration) (string, error) {
	if d.sums == nil {
		return d.sum, nil
	}
	var list sumList
	if err := get(ctx, d.sums, patience, &list, false); err != nil {
		return "", err
	}
	return d.sumIn(string(list))
}

// sumIn reads the lists that sha256sum writes, also with --tag, and a file that holds only the sum.
func (d *download) sumIn(list string) (string, error) {
	name, text := path.Base(d.from.Path), strings.TrimPrefix(list, "\ufeff")
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		at := slices.IndexFunc(words, d.isSum)
		if at >= 0 && (isLabelFor(name, strings.Replace(line, words[at], "", 1)) || strings.TrimSpace(text) == words[at]) {
			return strings.ToLower(words[at]), nil
		}
	}
	return "", fmt.Errorf("%s has no sum of that algorithm for %s; check checksum and url", shown(d.sums), name)
}

// sumList holds a downloaded list of checksums. It limits its size, in case the URL of an image was given by mistake.
type sumList []byte

func (l *sumList) Write(data []byte) (int, error) {
	const most = 16 << 20
	if *l = append(*l, data...); len(*l) > most {
		return 0, errors.New("it is too large for a list of sums; check checksum")
	}
	return len(data), nil
}

// get downloads a URL, and gives up if the server is silent for longer than patience. It only follows a redirect away from
// TLS if the content is verified by a checksum.
func get(ctx context.Context, from *url.URL, patience time.Duration, into io.Writer, verified bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer within %s; check the server, or raise api_timeout", patience)) })
	defer watchdog.Stop()
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			const most = 10
			if next.Header.Del("Referer"); len(earlier) > most {
				return errors.New("the server keeps redirecting; check the URL")
			} else if from.Scheme == "https" && next.URL.Scheme != "https" && !verified {
				return fmt.Errorf("the server redirects to %s, which has no TLS; give the checksum's digits", shown(next.URL))
			}
			return nil
		},
	}
	response, err := client.Do((&http.Request{Method: http.MethodGet, URL: from, Header: http.Header{}}).WithContext(ctx))
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: the server answers %s; check the URL", shown(from), response.Status)
		}
		_, err = io.Copy(watched{into, func() { watchdog.Reset(patience) }}, response.Body)
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err // the outer one has the whole URL
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the connection closed before the end of the file; run the task again")
	}
	return fmt.Errorf("%s: %w", shown(from), cmp.Or(context.Cause(ctx), err))
}

type watched struct {
	io.Writer
	progress func()
}

func (w watched) Write(data []byte) (int, error) {
	defer w.progress()
	return w.Writer.Write(data)
}

// isLabelFor tells whether the text beside a sum is FILE, *FILE or SHA256 (FILE) =, for a file of that name in any folder.
func isLabelFor(name, label string) bool {
	label = strings.TrimSpace(label)
	_, tagged, _ := strings.Cut(label, "(")
	tagged = tagged[:max(0, strings.LastIndex(tagged, ")"))]
	return path.Base(label) == name || label == "*"+name || strings.HasSuffix(label, "=") && path.Base(tagged) == name
}
