package jobspec

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/textfile"
)

const (
	maxDepth = 200
	// A chain of operators nests in the parser just as brackets do.
	maxOperators = 5000
)

// prepare returns clean text that the recursive parsers can take safely.
func prepare(file string, data []byte) ([]byte, result.Findings) {
	src, line, err := textfile.Decode(data)
	if err != nil {
		return nil, refuse(file, line, "%v.", err)
	}
	// The lexer is slow and its tokens are large, so a hostile file is caught by a prefix.
	for size := 32 << 10; ; size *= 8 {
		if line := tooDeep(src[:min(size, len(src))]); line > 0 {
			return nil, refuse(file, line, "nested more than %d levels deep. Flatten it, or move the data to a file that file() reads.", maxDepth)
		}
		if size >= len(src) {
			return src, nil
		}
	}
}

// tooDeep returns the line where src passes the nesting limit, or 0.
func tooDeep(src []byte) int {
	if isJSON(src) {
		return tooDeepJSON(src)
	}
	tokens, _ := hclsyntax.LexConfig(src, "", hcl.InitialPos)
	depth, operators := 0, 0
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(0, depth-1)
		case hclsyntax.TokenIdent:
			if i > 0 && tokens[i-1].Type == hclsyntax.TokenTemplateControl {
				depth += directiveDepth(string(token.Bytes))
			}
		case hclsyntax.TokenEqual, hclsyntax.TokenComma:
			operators = 0
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp,
			hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators++
		}
		if depth > maxDepth || operators > maxOperators {
			return token.Range.Start.Line
		}
	}
	return 0
}

func directiveDepth(keyword string) int {
	switch keyword {
	case "if", "for":
		return 1
	case "endif", "endfor":
		return -1
	}
	return 0
}

func tooDeepJSON(src []byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			if depth++; depth > maxDepth {
				return lineAt(src, i)
			}
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return 0
}

func lineAt(src []byte, offset int) int {
	return 1 + bytes.Count(src[:min(offset, len(src))], []byte("\n"))
}

func refuse(file string, line int, format string, args ...any) result.Findings {
	return result.Findings{result.Errorf(result.CodeJobFile, format, args...).At(result.Place{File: file, Line: line})}
}
