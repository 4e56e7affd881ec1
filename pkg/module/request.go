package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Limits on a task's arguments, far above real use.
const (
	MaxArgumentBytes = 16 << 20
	MaxNesting       = 64
	MaxValues        = 1 << 20
)

// request is a task as Ansible sends it.
type request struct {
	module      string
	args        map[string]any
	check, diff bool
	verbosity   int
	// echo asks for the result's invocation. Before 2.21, Ansible always wants it, and does not say so.
	echo bool
}

func readRequest(input io.Reader) (request, error) {
	text, err := io.ReadAll(io.LimitReader(input, MaxArgumentBytes+1))
	if err != nil {
		return request{}, fmt.Errorf("cannot read the arguments: %w", err)
	}
	if err := checkLimits(text); err != nil {
		return request{}, err
	}
	var args map[string]any
	if err := decode(bytes.TrimPrefix(text, []byte("\ufeff")), &args); err != nil {
		return request{}, fmt.Errorf("the arguments are not one JSON object: %w", err)
	}
	if wrapped, ok := args["ANSIBLE_MODULE_ARGS"].(map[string]any); ok {
		args = wrapped
	}

	req := request{args: args, check: args["_ansible_check_mode"] == true, diff: args["_ansible_diff"] == true}
	req.echo = args["_ansible_inject_invocation"] != false
	if number, ok := args["_ansible_verbosity"].(json.Number); ok {
		verbosity, _ := number.Int64()
		req.verbosity = int(verbosity)
	}
	// When the launcher starts the binary, _ansible_module_name names the launcher. So _brisk_module wins.
	for _, key := range []string{"_ansible_module_name", "_brisk_module"} {
		if name, ok := args[key].(string); ok {
			req.module = name[strings.LastIndex(name, ".")+1:]
		}
	}
	for key := range args {
		if strings.HasPrefix(key, "_ansible_") || strings.HasPrefix(key, "_brisk_") {
			delete(args, key)
		}
	}
	return req, nil
}

// decode keeps numbers exact.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if decoder.More() {
		return errors.New("more text follows it")
	}
	return nil
}

// checkLimits runs before decoding, which takes many times the text's memory.
func checkLimits(text []byte) error {
	if len(text) > MaxArgumentBytes {
		return fmt.Errorf("the arguments exceed %d MiB; split the task", MaxArgumentBytes>>20)
	}
	depth, values, inString := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			values++
			if depth++; depth > MaxNesting {
				return fmt.Errorf("the arguments nest deeper than %d levels; flatten them", MaxNesting)
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
	}
	if values > MaxValues {
		return fmt.Errorf("the arguments hold more than %d values; split the task", MaxValues)
	}
	return nil
}
