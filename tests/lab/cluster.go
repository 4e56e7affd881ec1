package lab

import "strings"

// Pair starts two servers whose HTTPS URLs are equally valid from each other and from this process.
func Pair(t T, kind string, options ...Options) (a, b *Server) {
	t.Helper()
	a, b = NewServer(t, kind, chosen(options)), NewServer(t, kind, chosen(options))
	link(t, a, b)
	return a, b
}

// Cluster starts an Incus cluster with the members m1 and m2.
func Cluster(t T, options ...Options) (first, second *Server) {
	t.Helper()
	first, second = Pair(t, KindIncus, Options{Empty: true})
	furnished := !chosen(options).Empty
	if furnished {
		first.furnish(t)
	}
	first.Query(t, "PUT", "/1.0/cluster", object{"enabled": true, "server_name": "m1"}, nil)
	token := strings.TrimSpace(first.CLI(t, "cluster", "add", "m2", "--quiet"))
	_, certificate := first.HTTPS(t)
	second.Query(t, "PUT", "/1.0/cluster", object{
		"enabled": true, "server_name": "m2", "server_address": second.address,
		"cluster_address": first.address, "cluster_certificate": certificate, "cluster_token": token,
	}, nil)
	if furnished {
		first.importBusybox(t) // The import comes last, so that both members have the image when it returns.
	}
	return first, second
}

func link(t T, a, b *Server) {
	t.Helper()
	a.Namespace.Link(t, b.Namespace, b.listen(t))
	b.Namespace.Link(t, a.Namespace, a.listen(t))
}

func chosen(options []Options) Options {
	if len(options) == 0 {
		return Options{}
	}
	return options[0]
}
