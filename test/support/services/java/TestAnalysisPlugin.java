package sparktail;

import java.util.Map;
import java.util.function.Supplier;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.Tokenizer;
import org.apache.lucene.analysis.email.UAX29URLEmailTokenizer;
import org.apache.lucene.analysis.util.CharTokenizer;
import org.elasticsearch.index.analysis.TokenFilterFactory;
import org.elasticsearch.index.analysis.TokenizerFactory;
import org.elasticsearch.indices.analysis.AnalysisModule.AnalysisProvider;
import org.elasticsearch.plugins.AnalysisPlugin;
import org.elasticsearch.plugins.Plugin;

/**
 * Stands in for parts of the analysis-common module, which Elasticsearch's test distribution lacks.
 *
 * <p>Our templates use char_group. This one ignores its settings and keeps runs of letters and digits: close to
 * splitting on whitespace, punctuation and symbols, but it also splits on combining marks and control characters.
 *
 * <p>The rest only has to exist: the security index, which holds API keys, names it for users' email addresses.
 */
public class TestAnalysisPlugin extends Plugin implements AnalysisPlugin {
  @Override
  public Map<String, AnalysisProvider<TokenizerFactory>> getTokenizers() {
    return Map.of(
        "char_group", tokenizer(() -> CharTokenizer.fromTokenCharPredicate(Character::isLetterOrDigit)),
        "uax_url_email", tokenizer(UAX29URLEmailTokenizer::new));
  }

  @Override
  public Map<String, AnalysisProvider<TokenFilterFactory>> getTokenFilters() {
    AnalysisProvider<TokenFilterFactory> passThrough = (index, environment, name, settings) -> new PassThrough(name);
    return Map.of("pattern_capture", passThrough, "unique", passThrough);
  }

  private static AnalysisProvider<TokenizerFactory> tokenizer(Supplier<Tokenizer> create) {
    return (index, environment, name, settings) -> TokenizerFactory.newFactory(name, create);
  }

  private record PassThrough(String name) implements TokenFilterFactory {
    @Override
    public TokenStream create(TokenStream tokens) {
      return tokens;
    }
  }
}
