# shellcheck shell=bash disable=SC2034
# What the tests and the benchmarks install beside Rillway. Source it after lib.sh.

PEERS=e2e/bench/peers
KAFKA_JARS=$CACHE/kafka-$(digest e2e/kafka/pom.xml)
SPARK=$CACHE/spark-$(digest e2e/soak/spark/requirements.txt)
S3_JARS=$CACHE/hadoop-aws-$(digest e2e/soak/spark/pom.xml)
SPARK_JARS=$CACHE/spark-kafka-$(digest $PEERS/spark/pom.xml)
FLINK=$CACHE/flink-$(digest $PEERS/flink/requirements.txt)
FLINK_JARS=$CACHE/flink-connectors-$(digest $PEERS/flink/pom.xml)
PLOTTER=$CACHE/matplotlib-$(digest $PEERS/plot-requirements.txt)

need_kafka() { need_jars "$KAFKA_JARS" e2e/kafka/pom.xml; }

need_spark_venv() { need_venv "$SPARK" e2e/soak/spark/requirements.txt; }

need_s3_jars() { need_jars "$S3_JARS" e2e/soak/spark/pom.xml; }

need_spark() {
  need_spark_venv
  need_jars "$SPARK_JARS" $PEERS/spark/pom.xml
}

need_flink() {
  need_venv "$FLINK" $PEERS/flink/requirements.txt
  need_jars "$FLINK_JARS" $PEERS/flink/pom.xml
}

need_plotter() { need_venv "$PLOTTER" $PEERS/plot-requirements.txt; }

# Builds rillway-probe, unless these arguments name another program.
need_probe() {
  [[ " $*" == *" --probe"[\ =]* ]] || scripts/cargo build --workspace --locked --release --bin rillway-probe
}
