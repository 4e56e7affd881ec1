package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func demoLXD(t lab.T) {
	server := lab.NewServer(t, lab.KindLXD, lab.Options{})
	converge(t, harness.Play{File: "examples/lxd/containers.yml", Env: server.Env()})
	heading("lxc list")
	fmt.Print(server.CLI(t, "list", "--columns", "ns4d"))
}

func demoFleet(t lab.T) {
	server := lab.NewServer(t, lab.KindLXD, lab.Options{Empty: true})
	vars := map[string]any{"image_file": lab.BusyboxImage(t)}
	converge(t, harness.Play{File: "examples/lxd/multi-tier.yml", Env: server.Env(), Vars: vars})

	exported := filepath.Join(t.TempDir(), "shop.yml")
	show(t, harness.Play{File: "brisk.virt.export", Env: server.Env(), Vars: map[string]any{"server": "lxd", "dest": exported}}, "export")
	text, err := os.ReadFile(exported)
	require.NoError(t, err)
	fmt.Print(string(text))

	vars["state"] = "absent"
	converge(t, harness.Play{File: "examples/lxd/multi-tier.yml", Env: server.Env(), Vars: vars})
}
