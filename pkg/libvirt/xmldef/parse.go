package xmldef

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/beevik/etree"
)

// Limits on XML, far above real use. libvirt itself takes no string above 4 MiB.
const (
	MaxBytes      = 4 << 20
	MaxDepth      = 64
	MaxElements   = 200_000
	MaxAttributes = 100
)

// Parse reads the XML that a user gave, whose root must be one of roots. It drops the declaration,
// comments, indentation and the spaces around values, and never expands an entity. Errors say "line N" and the cause.
// XML whose only fault is stray text is returned beside the error, since it still tells which object it describes.
func Parse(text string, roots ...string) (*etree.Element, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the XML exceeds %d MiB, which is the most that libvirt takes", MaxBytes>>20)
	}
	text = strings.TrimPrefix(text, "\ufeff")
	switch trimmed := strings.TrimSpace(text); {
	case trimmed == "":
		return nil, errors.New("the XML is empty; check the variable or template that it comes from")
	case isFileName(trimmed):
		return nil, fmt.Errorf(`xml takes the text of a definition, and %q looks like a file name; use xml: "{{ lookup('template', '%s') }}"`, trimmed, trimmed)
	case strings.Contains(trimmed[:min(len(trimmed), 8)], "\x00"):
		return nil, errors.New("the XML is malformed at line 1: it seems to be UTF-16; save it as UTF-8")
	}
	if !utf8.ValidString(text) {
		line := 1 + strings.Count(text[:strings.IndexRune(text, utf8.RuneError)], "\n")
		return nil, fmt.Errorf("the XML is malformed at line %d: %s", line, notUTF8)
	}
	// textAt holds the line of each element's first text.
	line, textAt := 1, map[*etree.Element]int{}
	root, err := parse(text, roots, func(token xml.Token, raw string, element *etree.Element) {
		if data, isText := token.(xml.CharData); isText && textAt[element] == 0 && !isBlank(string(data)) {
			textAt[element] = line + leadingLines(token)
		}
		line += strings.Count(raw, "\n")
	})
	if err != nil {
		return nil, err
	}
	trimValues(root)
	return root, findStrayText(root, textAt)
}

// findStrayText refuses text between elements. libvirt ignores it, so a line that starts with # would take effect.
// The error does not quote the text, which may be a secret.
func findStrayText(root *etree.Element, textAt map[*etree.Element]int) (err error) {
	eachText(root, func(element *etree.Element, _ string) {
		if line := textAt[element]; err == nil && line > 0 && hasElements(element) && !isOpaque(element) {
			where := "<" + element.Tag + ">"
			if isSecret(element, ownTextKey) {
				where = "a secret value"
			}
			err = fmt.Errorf("the XML is malformed at line %d: %s has text beside its elements; "+
				"write a comment as <!-- ... -->, since # starts none in XML, and write a plain < as &lt;", line, where)
		}
	})
	return err
}

// asWritten reads a user's XML without trimming its values.
func asWritten(text string) (*etree.Element, error) {
	return scan(strings.TrimPrefix(text, "\ufeff"), skipToken)
}

func skipToken(xml.Token, string, *etree.Element) {}

// isFileName tells whether text looks like a file name. Escaped or encoded XML must not pass, since errors quote a file
// name. Base64 is long and has no dot.
func isFileName(text string) bool {
	const longestWithoutDot = 60
	text = strings.TrimSpace(text)
	return !strings.ContainsAny(text, "<\n&=%'\"") && len(text) < 1024 && (len(text) <= longestWithoutDot || strings.Contains(text, "."))
}

// ParseDump reads XML from the daemon.
func ParseDump(text string, roots ...string) (*etree.Element, error) {
	root, err := parse(text, roots, skipToken)
	if err != nil {
		return nil, fmt.Errorf("cannot read the daemon's answer: %w", err)
	}
	return root, nil
}

func parse(text string, roots []string, visit func(xml.Token, string, *etree.Element)) (*etree.Element, error) {
	root, err := scan(text, visit)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(roots, root.FullTag()):
		return nil, fmt.Errorf("the XML is a <%s>, where <%s> is needed", root.FullTag(), strings.Join(roots, "> or <"))
	case root.NamespaceURI() != "":
		return nil, fmt.Errorf("libvirt reads nothing in a <%s> that has a default namespace; remove its xmlns attribute", root.Tag)
	}
	return root, nil
}

// scan builds the tree. It passes each token to visit as it is written, with the innermost open element.
func scan(text string, visit func(token xml.Token, raw string, element *etree.Element)) (*etree.Element, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// Ansible has decoded the text, whatever its declaration says.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var tree builder
	for {
		line, _ := decoder.InputPos()
		start := decoder.InputOffset()
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			line, err = syntax.Line, errors.New(explain(syntax.Msg))
		} else if err == nil {
			line += leadingLines(token)
			err = tree.add(token, line)
		}
		if err != nil && isSecret(tree.innermost(), ownTextKey) {
			// What was read as a tag may be a piece of the secret.
			err = errors.New("the fault is in or just after a secret value; write < as &lt; and & as &amp;, and close each element")
		}
		if err != nil {
			return nil, fmt.Errorf("the XML is malformed at line %d: %w", line, err)
		}
		visit(token, text[start:decoder.InputOffset()], tree.innermost())
	}
	switch last := len(tree.open) - 1; {
	case last >= 0:
		return nil, fmt.Errorf("the XML is malformed at line %d: <%s> is never closed", tree.open[last].line, tree.open[last].FullTag())
	case tree.root == nil:
		return nil, errors.New("the XML is malformed at line 1: it holds no element")
	}
	return tree.root, nil
}

func leadingLines(token xml.Token) int {
	data, _ := token.(xml.CharData)
	text := string(data)
	return strings.Count(text[:len(text)-len(strings.TrimLeft(text, space))], "\n")
}

// explain leaves out the text that the decoder quotes, which may be a piece of a password.
func explain(cause string) string {
	switch {
	case cause == "unexpected EOF":
		return "it ends in the middle of a tag, quote or comment"
	case strings.HasPrefix(cause, "invalid character entity"):
		return "invalid character entity; write a plain & as &amp;"
	case strings.HasPrefix(cause, "invalid XML name"):
		return "invalid XML name"
	}
	return cause
}

const space = " \t\r\n"

type openElement struct {
	*etree.Element
	line int
}

// builder checks what RawToken does not. etree's own reader would give no line numbers.
type builder struct {
	root     *etree.Element
	open     []openElement
	elements int
	// text gathers the pieces that comments and CDATA sections split.
	text strings.Builder
}

func (b *builder) innermost() *etree.Element {
	if len(b.open) == 0 {
		return nil
	}
	return b.open[len(b.open)-1].Element
}

func (b *builder) add(token xml.Token, line int) error {
	switch token := token.(type) {
	case xml.StartElement:
		b.flush()
		return b.start(token, line)
	case xml.EndElement:
		b.flush()
		if len(b.open) == 0 {
			return fmt.Errorf("</%s> closes nothing", fullName(token.Name))
		}
		last := b.open[len(b.open)-1]
		if last.FullTag() != fullName(token.Name) {
			return fmt.Errorf("</%s> comes where <%s> of line %d must be closed", fullName(token.Name), last.FullTag(), last.line)
		}
		b.open = b.open[:len(b.open)-1]
	case xml.CharData:
		if len(b.open) > 0 {
			b.text.Write(token)
		} else if strings.Trim(string(token), space+"\ufeff") != "" {
			return errors.New("there is text outside the root element")
		}
	case xml.Directive:
		if !strings.HasPrefix(string(token), "DOCTYPE") || strings.Contains(string(token), "[") {
			return errors.New("entities and other declarations are not supported; remove them and write the values out")
		}
	}
	return nil
}

func (b *builder) flush() {
	if text := b.text.String(); strings.Trim(text, space) != "" {
		b.open[len(b.open)-1].CreateText(text)
	}
	b.text.Reset()
}

func (b *builder) start(token xml.StartElement, line int) error {
	element := etree.NewElement(fullName(token.Name))
	switch b.elements++; {
	case hasStrayColon(token):
		return errors.New("a name begins or ends with a colon; remove the colon")
	case b.elements > MaxElements:
		return fmt.Errorf("it has more than %d elements", MaxElements)
	case len(b.open) == MaxDepth:
		return fmt.Errorf("it nests deeper than %d levels", MaxDepth)
	case len(token.Attr) > MaxAttributes:
		return fmt.Errorf("<%s> has more than %d attributes", element.FullTag(), MaxAttributes)
	case len(b.open) > 0:
		b.open[len(b.open)-1].AddChild(element)
	case b.root != nil:
		return fmt.Errorf("<%s> is a second root element; give one definition to each task", element.FullTag())
	default:
		b.root = element
	}
	b.open = append(b.open, openElement{element, line})

	for i, attr := range token.Attr {
		element.CreateAttr(fullName(attr.Name), strings.Map(flatten, attr.Value))
		if len(element.Attr) == i {
			return fmt.Errorf("<%s> has the attribute %s twice", element.FullTag(), fullName(attr.Name))
		}
	}
	if element.Space != "" && element.NamespaceURI() == "" {
		return fmt.Errorf("the prefix of <%s> is not declared; add xmlns:%s", element.FullTag(), element.Space)
	}
	for _, attr := range element.Attr {
		if attr.Space != "" && attr.Space != "xml" && attr.Space != "xmlns" && attr.NamespaceURI() == "" {
			return fmt.Errorf("the prefix of %s in <%s> is not declared; add xmlns:%s", attr.FullKey(), element.FullTag(), attr.Space)
		}
	}
	return nil
}

// hasStrayColon finds a name that encoding/xml accepts, but that etree would write without its colon.
func hasStrayColon(token xml.StartElement) bool {
	isStray := func(attr xml.Attr) bool { return strings.Contains(attr.Name.Local, ":") }
	return strings.Contains(token.Name.Local, ":") || slices.ContainsFunc(token.Attr, isStray)
}

// flatten turns white space in an attribute into spaces, which XML requires and encoding/xml does not do.
func flatten(r rune) rune {
	if strings.ContainsRune(space, r) {
		return ' '
	}
	return r
}

func fullName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}
