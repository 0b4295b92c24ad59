/** Names of code that is known not to be the user's. `--library` adds more. */

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Needed only where a path is relative, as py-spy's are. */
export const PYTHON_STANDARD = new Set(
  words(`
  _collections_abc _pyio _strptime _weakrefset abc aifc antigravity argparse array ast asynchat asyncio asyncore
  atexit audioop base64 bdb binascii bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs
  codeop collections colorsys compileall concurrent configparser contextlib contextvars copy copyreg crypt csv ctypes
  curses dataclasses datetime dbm decimal difflib dis distutils doctest email encodings ensurepip enum errno
  faulthandler fcntl filecmp fileinput fnmatch fractions ftplib functools gc genericpath getopt getpass gettext glob
  graphlib grp gzip hashlib heapq hmac html http idlelib imaplib imghdr imp importlib inspect io ipaddress itertools
  json keyword lib2to3 linecache locale logging lzma mailbox mailcap marshal math mimetypes mmap modulefinder msilib
  msvcrt multiprocessing netrc nis nntplib nt ntpath nturl2path numbers opcode operator optparse os ossaudiodev
  pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath pprint profile pstats pty pwd
  py_compile pyclbr pydoc pydoc_data pyexpat queue quopri random re readline reprlib resource rlcompleter runpy sched
  secrets select selectors shelve shlex shutil signal site smtpd smtplib sndhdr socket socketserver spwd sqlite3
  sre_compile sre_constants sre_parse ssl stat statistics string stringprep struct subprocess sunau symtable sys
  sysconfig syslog tabnanny tarfile telnetlib tempfile termios textwrap this threading time timeit tkinter token
  tokenize tomllib trace traceback tracemalloc tty turtle turtledemo types typing unicodedata unittest urllib uu uuid
  venv warnings wave weakref webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zlib
  zoneinfo
`),
);

/** By import name. */
export const PYTHON_LIBRARIES = new Set(
  words(`
  IPython OpenSSL PIL _pytest absl accelerate adal adlfs aiobotocore aiohttp aiosignal airflow alembic amqp anthropic
  anyio apache_beam arrow asn1crypto asyncpg attr attrs authlib avro awscli awsglue awswrangler azure babel backoff
  bcrypt bitsandbytes bleach blis boto boto3 botocore bs4 bson cachetools camelot cassandra catboost celery certifi
  cffi chardet charset_normalizer chromadb click clickhouse_connect clickhouse_driver cloudpickle cohere
  confluent_kafka couchbase cryptography Crypto Cryptodome cudf cupy curl_cffi cv2 cx_Oracle cytoolz dask databricks
  datadog dataproc datasets dateparser dateutil dbruntime ddtrace decorator delta deltalake dill distributed django
  dlt dns docker docling docx duckdb easyocr elastic_transport elasticsearch et_xmlfile eventlet fabric faiss faker
  fastapi fastavro fastparquet fasttext filelock fiona fitz flair flask fsspec ftfy fuzzywuzzy gcsfs gensim geopandas
  geopy gevent github google google_auth_httplib2 googleapiclient googlemaps gql graphframes great_expectations
  greenlet groq grpc gspread h11 h2 h3 h5py happybase hdfs horovod html5lib httpcore httplib2 httpx huggingface_hub
  hvac hyperopt ibm_db idna imageio impala importlib_metadata influxdb influxdb_client instructor ipykernel jax
  jaydebeapi jieba jinja2 jira jmespath joblib jpype jsonschema jwt kafka keras kombu kubernetes langchain
  langchain_anthropic langchain_aws langchain_community langchain_core langchain_openai langdetect langgraph ldap3
  librosa lightgbm lightning litellm llama_index loguru lxml markdown marshmallow matplotlib milvus minio mistralai
  mlflow more_itertools motor msal msgpack msrest mysql MySQLdb nats neo4j netCDF4 networkx nltk numba numexpr numpy
  oauthlib ollama onnxruntime openai openpyxl opensearchpy opentelemetry optuna oracledb orjson osgeo packaging
  paddleocr pandas pandera paramiko patsy pdf2image pdfminer pdfplumber peewee pendulum pexpect pg8000 pika pinecone
  pkg_resources playwright plotly pluggy polars presidio_analyzer prestodb prometheus_client prophet proto psutil
  psycopg psycopg2 pyarrow pyathena pycurl pydantic pydantic_core pydeequ pydub pygments pyhive pyiceberg pymemcache
  pymilvus pymongo pymssql pymupdf pymysql pyodbc pyparsing pypdf PyPDF2 pyproj pysftp pysolr pytesseract pytest
  pytorch_lightning pytz qdrant_client rapidfuzz rasterio ratelimit ray rdkit redis redshift_connector regex requests
  requests_oauthlib requests_toolbelt retry retrying rich ruamel s3fs s3transfer sagemaker scipy scrapy seaborn sedona
  selenium sendgrid sentence_transformers sentencepiece sentry_sdk setuptools shap shapely simple_salesforce
  simplejson six skimage sklearn slack_sdk smart_open smbclient smbprotocol snowflake socks soundfile spacy sparknlp
  sqlalchemy sqlglot sshtunnel stanza starlette statsmodels stripe structlog suds sympy synapse tables tabula tenacity
  tensorflow teradatasql textblob thinc threadpoolctl thrift tika tiktoken timeout_decorator timm tokenizers toolz
  torch torchaudio torchvision tornado tqdm transformers trino trio tritonclient twilio twisted typeguard typer
  typing_extensions ujson unidecode unstructured urllib3 uvloop vertexai vertica_python vllm wandb weaviate websocket
  websockets werkzeug whisper wrapt xarray xgboost xlrd xlsxwriter xmltodict yaml yarl zeep zmq zstandard
`),
);

/** By package prefix. */
export const JVM_LIBRARIES = words(`
  akka alluxio breeze ch.qos cats com.aerospike com.aliyun com.amazon com.amazonaws com.azure com.clickhouse
  com.cloudera com.codahale com.ctc.wstx com.databricks com.datastax com.esotericsoftware com.fasterxml
  com.github.benmanes com.github.luben com.google com.hazelcast com.ibm com.jcraft com.johnsnowlabs com.microsoft
  com.mongodb com.mysql com.nvidia com.oracle com.rabbitmq com.sap com.simba com.squareup com.teradata
  com.thoughtworks com.twitter com.typesafe com.univocity com.vertica com.zaxxer emr grpc_shaded hive io.airlift
  io.circe io.confluent io.delta io.dropwizard io.fabric8 io.grpc io.lettuce io.micrometer io.netty io.openlineage
  io.opentelemetry io.prestosql io.prometheus io.trino io.vertx jakarta kotlin kotlinx ml.dmlc net.jpountz
  net.razorvine net.snowflake net.sourceforge okhttp3 okio oracle org.antlr org.apache org.bouncycastle org.bson
  org.codehaus org.datanucleus org.eclipse org.elasticsearch org.glassfish org.h2 org.hibernate org.iq80 org.jboss
  org.joda org.json org.json4s org.mariadb org.neo4j org.opensearch org.postgresql org.rocksdb org.scalatest org.slf4j
  org.spark_project org.sparkproject org.springframework org.sqlite org.xerial org.yaml parquet py4j reactor
  redis.clients scalaj shaded shadeio shapeless software.amazon spray sttp zio
`);
