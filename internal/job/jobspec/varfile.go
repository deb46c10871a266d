package jobspec

import (
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// VarFile is a file of variable values whose syntax is right.
type VarFile struct {
	Source source
	names  map[string]result.Place
	// attrs is set only in the process that has parsed the file.
	attrs hcl.Attributes
}

// source is a file's name and its bytes.
type source struct{ File, Data string }

// ParseVarFile reads values in HCL or JSON.
func ParseVarFile(file string, data []byte) (*VarFile, result.Findings) {
	src, findings := prepare(file, data)
	if findings.Refused() {
		return nil, findings
	}
	var attrs hcl.Attributes
	body, diags := parseSyntax(file, src)
	if !diags.HasErrors() {
		attrs, diags = body.JustAttributes()
	}
	if diags.HasErrors() {
		return nil, result.Findings{diagnosticFinding(varFileDiagnostic(*diags[0], string(src)), file, src)}
	}
	names := map[string]result.Place{}
	for name, attr := range attrs {
		names[name] = placeOf(attr.Range)
	}
	return &VarFile{Source: source{file, string(data)}, names: names, attrs: attrs}, nil
}

// Names returns the variables that the file sets, and where.
func (f *VarFile) Names() map[string]result.Place { return f.names }

// varFileDiagnostic rewrites a diagnostic so that it quotes nothing of a variable file.
// Where the syntax is wrong, any word of the file may be a part of a value.
func varFileDiagnostic(diag hcl.Diagnostic, src string) *hcl.Diagnostic {
	hide := func(quoted string) string {
		text := unquoted(quoted)
		isWord := strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		if isWord && strings.Contains(src, text) {
			return `"` + omitted + `"`
		}
		return quoted
	}
	switch diag.Summary {
	case "Attribute redefined", "Duplicate attribute definition":
		// These quote a variable's name.
	case "Invalid JSON keyword", "Variables not allowed":
		diag.Summary = "A value has no quotes"
		diag.Detail = "Put text in double quotes, and write true, false and null in lower case. In HCL, write ${ within text as $${."
	case "Duplicate object key":
		diag.Detail = "Two items of this 'for' expression have the same key."
	default:
		diag.Summary = quotedText.ReplaceAllStringFunc(diag.Summary, hide)
		diag.Detail = quotedText.ReplaceAllStringFunc(diag.Detail, hide)
	}
	return &diag
}
