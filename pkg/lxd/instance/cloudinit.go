package instance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// cloudInit is the result's cloud_init.
type cloudInit struct {
	Status  string   `json:"status"`
	Elapsed float64  `json:"elapsed"`
	Errors  []string `json:"errors"`
	// stage says how far cloud-init has come.
	stage string
}

func (c cloudInit) finished() bool { return c.Status != "running" && c.Status != "not started" }

func (in *Wish) awaitCloudInit(ctx context.Context) (cloudInit, error) {
	start, timeout := time.Now(), poll.Seconds(in.CloudInitTimeout)
	status := cloudInit{Status: "not started", Errors: []string{}}
	command := []string{"cloud-init", "status", "--format", "json"}
	pause := time.Duration(min(in.CheckInterval, 3600) * float64(time.Second))
	err := poll.Until(ctx, timeout, pause, func() (bool, error) {
		exit, obstacle, err := in.probe(ctx, start.Add(timeout), command...)
		// Up to version 22.3, cloud-init rejects --format as a usage error.
		if obstacle == nil && err == nil && exit.Code == 2 && strings.TrimSpace(exit.Stdout) == "" {
			command = []string{"cloud-init", "status", "--long"}
			exit, obstacle, err = in.probe(ctx, start.Add(timeout), command...)
		}
		if obstacle != nil {
			status.stage = cmp.Or(status.stage, obstacle.Error())
		} else if err == nil {
			status = parseCloudInit(exit)
		}
		return status.finished(), err
	})
	status.Elapsed = math.Round(time.Since(start).Seconds()*10) / 10

	switch {
	case errors.Is(err, poll.ErrTimeout):
		err = fmt.Errorf("cloud-init is still %s after %d s (%s); raise cloud_init_timeout, or read /var/log/cloud-init.log in the instance",
			status.Status, in.CloudInitTimeout, cmp.Or(status.stage, "no stage has begun"))
	case status.Status == "error":
		err = fmt.Errorf("cloud-init failed: %s; read /var/log/cloud-init-output.log in the instance", cmp.Or(strings.Join(status.Errors, "; "), status.stage))
	case status.Status == "degraded":
		for _, complaint := range status.Errors {
			in.run.Warn(fmt.Sprintf("%s: cloud-init: %s", in, complaint))
		}
	}
	return status, err
}

// parseCloudInit goes by the output, since the exit code differs between versions and distributions.
func parseCloudInit(exit lxd.Exit) cloudInit {
	if exit.Code == 127 {
		return cloudInit{Status: "not installed", Errors: []string{}}
	}
	var report struct {
		Status, Stage, Detail string
		Errors                []string
		Recoverable           map[string][]string `json:"recoverable_errors"`
	}
	// Warnings may come before the JSON.
	if brace := strings.Index("\n"+exit.Stdout, "\n{"); brace < 0 || json.NewDecoder(strings.NewReader(exit.Stdout[brace:])).Decode(&report) != nil {
		_, status, _ := strings.Cut("\n"+exit.Stdout, "\nstatus:")
		report.Status, _, _ = strings.Cut(status, "\n")
		_, report.Detail, _ = strings.Cut(status, "\ndetail:")
	}
	status := cloudInit{
		Status: strings.TrimSpace(report.Status), Errors: append([]string{}, report.Errors...),
		stage: strings.TrimSpace(report.Detail),
	}
	if report.Stage != "" {
		status.stage = "stage " + report.Stage
	}
	switch status.Status {
	case "done":
		for _, level := range slices.Sorted(maps.Keys(report.Recoverable)) {
			for _, complaint := range report.Recoverable[level] {
				status.Status, status.Errors = "degraded", append(status.Errors, complaint)
			}
		}
	case "error":
		if len(status.Errors) == 0 && status.stage != "" {
			status.Errors = strings.Split(status.stage, "\n")
		}
	case "running", "disabled":
	case "not run", "not started":
		status.Status = "not started"
	default:
		// cloud-init 22.4 crashes on this command until it has found a data source.
		status.Status, status.stage = "not started", fmt.Sprintf("`cloud-init status` exits %d without a known status", exit.Code)
	}
	return status
}
